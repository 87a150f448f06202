//! Results as JSON lists of their fields, which are half the size of objects and faster to read.
//!
//! The order of the fields here is the stored format, whatever their order in the types.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::results::compare::{AssetMarks, Mark};
use crate::results::{AgentResult, AssetRef, AssetResult};

pub struct Packed<T>(pub T);

/// The fields that are stored as they are, then any list of other packed things, then those that
/// are not stored. The compiler sees to it that each is named.
macro_rules! pack {
    ($type:ident: $($plain:ident)+ $(, one $one:ident)? $(, many $many:ident)? $(, not $($not:ident)+)?) => {
        impl Serialize for Packed<&$type> {
            fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
                let own = self.0;
                (
                    $(&own.$plain,)+
                    $(Packed(&own.$one),)?
                    $(Vec::from_iter(own.$many.iter().map(Packed)),)?
                )
                    .serialize(output)
            }
        }

        impl<'de> Deserialize<'de> for Packed<$type> {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let ($($plain,)+ $(Packed($one),)? $($many,)?) = Deserialize::deserialize(input)?;
                Ok(Self($type {
                    $($plain,)+
                    $($one,)?
                    $($many: unpacked($many),)?
                    $($($not: Default::default(),)+)?
                }))
            }
        }
    };
}

pack!(AssetResult: test_case_id asset_id kind status name expected_output predicate input_curie
    output_curies parent_pk details, many agents, not output_curie position);
pack!(AgentResult: agent status message reason http_status found found_curies rank score n_results
    response_time_s pk expected_nodes_found ndcg);
pack!(AssetMarks: status expected_output curies, one asset, many marks);
pack!(AssetRef: test_case_id asset_id name);
pack!(Mark: agent status rank n_results http_status response_time_s);

pub fn unpacked<T>(list: Vec<Packed<T>>) -> Vec<T> {
    list.into_iter().map(|packed| packed.0).collect()
}
