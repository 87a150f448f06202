//! Reading a lot from a service: waiting when it asks, and paging to the very end.

use std::collections::HashSet;

use backon::{ExponentialBuilder, Retryable};
use reqwest::StatusCode;
use serde_json::Value;

use crate::report::{self, Failure};

/// The usual tries, and further rounds of them over four minutes while the answer is 429.
pub async fn patiently<T, F>(attempt: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    (|| report::retry(&attempt))
        .retry(ExponentialBuilder::new().with_max_times(9))
        .when(|failure| failure.status == Some(StatusCode::TOO_MANY_REQUESTS))
        .adjust(Failure::pause)
        .await
}

pub struct Page {
    pub items: Vec<Value>,
    /// How many there are on all pages, if the service says.
    pub total: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Place {
    /// From 1.
    pub number: usize,
    pub offset: usize,
}

impl Place {
    pub const FIRST: Self = Self {
        number: 1,
        offset: 0,
    };
}

/// Each item once, by its `key`, as `read` leaves it. A service may give fewer than `size` at a
/// time, and a new item moves the others along.
pub async fn all_pages<T, F>(
    key: &str,
    size: usize,
    fetch: impl Fn(Place) -> F,
    read: impl Fn(Value) -> T,
) -> Result<Vec<T>, Failure>
where
    F: Future<Output = Result<Page, Failure>>,
{
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    let (mut place, mut total) = (Place::FIRST, None);
    while total.is_none_or(|total| all.len() < total) {
        let is_known = |item: &Value| seen.contains(&item[key].to_string());
        let page = patiently(|| async {
            let page = fetch(place).await?;
            let got = all.len();
            match (page.items.iter().all(is_known), total.or(page.total)) {
                (true, Some(total)) if got < total => {
                    Err(Failure::new(format!("it lists only {got} of {total}")))
                }
                (true, None) if page.items.len() >= size => Err(Failure::new(format!(
                    "it lists the same ones again after {got}"
                ))),
                (is_last, _) => Ok((!is_last).then_some(page)),
            }
        });
        let Some(page) = page.await? else { break };
        (place.number, place.offset) = (place.number + 1, place.offset + page.items.len());
        let is_new = |item: &Value| seen.insert(item[key].to_string());
        all.extend(page.items.into_iter().filter(is_new).map(&read));
        // One that the items themselves disprove would end the listing early.
        total = total.or(page.total.filter(|total| all.len() <= *total));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use serde_json::json;

    use super::*;

    async fn listed(pages: &[&[u64]], total: Option<usize>) -> Result<Vec<Value>, String> {
        let fetch = async |place: Place| {
            let ids = pages.get(place.number - 1).copied().unwrap_or_default();
            let items = ids.iter().map(|id| json!({"id": id})).collect();
            Ok(Page { items, total })
        };
        let all = all_pages("id", 2, fetch, |item| item["id"].clone()).await;
        all.map_err(|failure| failure.message)
    }

    #[tokio::test(start_paused = true)]
    async fn a_listing_is_whole_or_an_error() {
        let moved: &[&[u64]] = &[&[4, 3], &[3], &[2, 1]];
        assert_eq!(listed(&[&[4], &[4, 3]], None).await.unwrap(), [4, 3]);
        assert_eq!(listed(&[&[4, 3], &[2]], Some(3)).await.unwrap(), [4, 3, 2]);
        assert_eq!(listed(&[], Some(0)).await.unwrap(), [0; 0]);
        assert_eq!(listed(&[&[4, 3], &[2]], Some(0)).await.unwrap(), [4, 3, 2]);
        let cut = listed(moved, Some(4)).await.unwrap_err();
        assert_eq!(cut, "it lists only 2 of 4");
        let stuck = listed(&[&[2, 1], &[2, 1]], None).await.unwrap_err();
        assert_eq!(stuck, "it lists the same ones again after 2");
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_rate_limit_is_waited_out() {
        for (status, expected) in [(429, 40), (503, 4)] {
            let tries = Cell::new(0);
            let fail = || async {
                tries.set(tries.get() + 1);
                let mut failure = Failure::new(String::new());
                failure.status = StatusCode::from_u16(status).ok();
                Err::<(), _>(failure)
            };
            patiently(fail).await.unwrap_err();
            assert_eq!(tries.get(), expected);
        }
    }
}
