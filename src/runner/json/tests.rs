use serde_json::{Value, json};

use super::*;

fn any_text(rng: &mut fastrand::Rng) -> String {
    let letters = if rng.u8(..8) == 0 {
        "\"\\a{"
    } else {
        "{}[],é a"
    };
    let letters: Vec<char> = letters.chars().collect();
    let length = rng.usize(..90);
    let letter = |_| letters[rng.usize(..letters.len())];
    (0..length).map(letter).collect()
}

fn any_value(rng: &mut fastrand::Rng, depth: u8) -> Value {
    let members = 0..rng.u8(..5);
    match rng.u8(..if depth == 0 { 2 } else { 6 }) {
        0 => json!(rng.bool().then(|| rng.i32(..))),
        1 => json!(any_text(rng)),
        2 | 3 => members.map(|_| any_value(rng, depth - 1)).collect(),
        _ => members
            .map(|_| (any_text(rng), any_value(rng, depth - 1)))
            .collect(),
    }
}

#[test]
fn any_value_ends_where_it_was_written_to_end_however_it_is_cut() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let value = any_value(&mut rng, 6).to_string();
        let text = format!("{value},{}]", any_value(&mut rng, 3));
        let (mut extent, size) = (Extent::default(), rng.usize(1..500));
        let mut pieces = text.as_bytes().chunks(size).enumerate();
        let end = pieces.find_map(|(n, piece)| Some(n * size + extent.end_in(piece).unwrap()?));
        assert_eq!(end, Some(value.len()), "{text}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let end = |depth| Extent::default().end_in(&b"[".repeat(depth));
    assert_eq!(end(512), Ok(None));
    assert_eq!(end(513), Err(TooDeep));
    assert_eq!(end(640), Err(TooDeep));
}

/// Reads an object's members by every means that there is.
async fn read_members(mut json: Reader, expected: &Value) {
    assert!(json.enter_object().await.unwrap());
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(json.next_key().await.unwrap(), Some(&**key));
        assert_eq!(json.skip_null().await.unwrap(), value.is_null());
        match value {
            Value::Null => {}
            Value::String(text) => assert_eq!(json.string().await.unwrap(), text),
            _ if key.len() % 2 == 0 => json.skip().await.unwrap(),
            _ => assert_eq!(&json.parse::<Value>().await.unwrap(), value),
        }
    }
    assert_eq!(json.next_key().await.unwrap(), None);
    json.finish().await.unwrap();
}

#[tokio::test]
async fn any_object_reads_as_it_was_written_however_it_is_spaced_and_cut() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let member = |_| (any_text(&mut rng), any_value(&mut rng, 2));
        let object: Value = (0..6).map(member).collect();
        for text in [format!("{object}"), format!("{object:#}")] {
            read_members(
                Reader::in_pieces(text.as_bytes(), rng.usize(1..500)),
                &object,
            )
            .await;
        }
    }
}

/// Builds the next value token by token, skipping nothing.
async fn rebuild(json: &mut Reader) -> Result<Value, Failure> {
    Ok(match json.peek().await? {
        Some(b'{') => {
            let mut members = serde_json::Map::new();
            json.enter_object().await?;
            while let Some(key) = json.next_key().await?.map(String::from) {
                members.insert(key, Box::pin(rebuild(json)).await?);
            }
            members.into()
        }
        Some(b'[') => {
            let mut items = Vec::new();
            json.enter_array().await?;
            while json.next_item().await? {
                items.push(Box::pin(rebuild(json)).await?);
            }
            items.into()
        }
        Some(b'"') => json.string().await?.into(),
        _ if json.skip_null().await? => Value::Null,
        _ => json.parse().await?,
    })
}

#[tokio::test]
async fn a_damaged_document_is_read_or_refused_as_serde_json_does() {
    const STRAYS: &[u8] = b"{}[],:\"\\ \n\t\x0c\x00\xffnu1";
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for _ in 0..4000 {
        let value = json!([any_value(&mut rng, 3)]);
        let spellings = [format!("{value}"), format!("{value:#}")];
        let mut text = rng.choice(spellings).unwrap().into_bytes();
        // Most bytes are inside strings, where little can go wrong.
        let joints = (0..text.len()).filter(|&at| b"\":,".contains(&text[at]) || at == 0);
        let at = rng.choice(Vec::from_iter(joints)).unwrap() + rng.usize(..2);
        let (cut, stray) = (at..at + rng.usize(..2), *rng.choice(STRAYS).unwrap());
        text.splice(cut, rng.bool().then_some(stray));

        let mut json = Reader::in_pieces(&text, rng.usize(1..500));
        let read = async {
            let value = rebuild(&mut json).await?;
            json.finish().await.map(|()| value)
        };
        let expected = serde_json::from_slice::<Value>(&text).ok();
        assert_eq!(read.await.ok(), expected, "{}", text.escape_ascii());
        accepted += usize::from(expected.is_some());
    }
    assert!((1000..3000).contains(&accepted), "{accepted}");
}

#[tokio::test]
async fn what_is_no_json_string_is_refused_whole_or_in_pieces() {
    let texts: [&[u8]; 5] = [b"\"a\nb\"", b"\"\xff\"", b"\"\\q\"", b"\"a", b"1,"];
    for text in texts {
        for size in [1, 64] {
            let failure = Reader::in_pieces(text, size).string().await.unwrap_err();
            assert_eq!(failure.cause, Cause::UnreadableBody);
        }
    }
}

#[tokio::test]
async fn the_named_strings_of_any_object_are_shown_however_it_is_spaced_and_cut() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..500 {
        let member = |_| (any_text(&mut rng), any_value(&mut rng, 3));
        let mut object: Value = (0..4).map(member).collect();
        object["a"] = json!(rng.bool().then(|| any_text(&mut rng)));
        object["b"] = json!({"a": "not its own"});
        object["c"] = json!(any_text(&mut rng));
        let expected = Vec::from_iter(["a", "c"].iter().filter_map(|name| object[name].as_str()));
        for text in [format!("{object}"), format!("{object:#}")] {
            let mut json = Reader::in_pieces(text.as_bytes(), rng.usize(1..2000));
            let mut shown = Vec::new();
            let show = |string: &str| {
                shown.push(string.to_owned());
                Ok(())
            };
            json.strings_named(&["a", "c"], show).await.unwrap();
            json.finish().await.unwrap();
            assert_eq!(shown, expected, "{text}");
        }
    }
}

#[tokio::test]
async fn pythons_non_numbers_are_null_and_text_about_them_is_text() {
    let text = r#"[NaN, -Infinity, {"\"NaN": Infinity}, "\\", "NaN", -1]"#;
    let value: Value = Reader::of(text).parse().await.unwrap();
    assert_eq!(value, json!([null, null, {"\"NaN": null}, "\\", "NaN", -1]));
}

#[tokio::test]
async fn every_string_of_an_array_is_shown_however_it_is_spaced_and_cut() {
    let mut rng = fastrand::Rng::with_seed(5);
    for count in 0..100 {
        let array: Value = (0..count).map(|_| any_text(&mut rng)).collect();
        for text in [format!("{array}"), format!("{array:#}")] {
            let mut json = Reader::in_pieces(text.as_bytes(), rng.usize(1..2000));
            let mut expected = array.as_array().unwrap().iter();
            let show = |string: &str| {
                assert_eq!(string, expected.next().unwrap());
                Ok(())
            };
            json.strings(show).await.unwrap();
            json.finish().await.unwrap();
            assert_eq!(expected.next(), None);
        }
    }
}
