//! One table of orders, in each format that a golden file may have.

use std::io::{Cursor, Write};

use serde_json::{Value, json};

const COLUMNS: [&str; 5] = ["id", "item", "price", "address", "quantity"];
type Order = [String; 5];

#[derive(Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Json,
    Csv,
    Xlsx,
    Txt,
    Ibocr,
}

/// How an output stands to its golden file. None has the same bytes.
#[derive(Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Output {
    Same,
    /// In two fields of every record.
    Changed,
    Shuffled,
}

impl Format {
    /// Without `output`, the golden file.
    pub fn file(self, records: usize, output: Option<Output>) -> anyhow::Result<Vec<u8>> {
        let change = usize::from(matches!(output, Some(Output::Changed)));
        let mut orders = Vec::from_iter((0..records).map(|id| order(id, change)));
        if let Some(Output::Shuffled) = output {
            fastrand::Rng::with_seed(1).shuffle(&mut orders);
        }
        let end = if output.is_some() { "\r\n" } else { "\n" };
        let listed = |record: fn(&Order) -> Value| {
            let list = Value::from_iter(orders.iter().map(record));
            format!("{list:#}").replace('\n', end).into()
        };
        Ok(match self {
            Self::Json => listed(|order| COLUMNS.into_iter().zip(order.clone()).collect()),
            Self::Ibocr => listed(|order| {
                let phrase = |(label, word)| json!({"label": label, "word": word});
                let phrases = Value::from_iter(COLUMNS.iter().zip(order).map(phrase));
                json!({"absolute_ibocr_path": order[0], "refined_phrases": phrases})
            }),
            Self::Csv | Self::Txt => {
                String::from_iter(orders.iter().map(|order| order.join(",") + end)).into()
            }
            Self::Xlsx => workbook(&orders, end)?,
        })
    }
}

fn order(id: usize, change: usize) -> Order {
    [
        id.to_string(),
        format!("item {}", id * 7 % 1000),
        format!("{:.2}", (id * 31 % 9973 + change) as f64 / 100.0),
        format!("{} Main Street", id % 300),
        (id % 7 + change).to_string(),
    ]
}

fn workbook(orders: &[Order], line_end: &str) -> anyhow::Result<Vec<u8>> {
    const SCHEMA: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(
            r#"<Relationships><Relationship Id="r" Type="{SCHEMA}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let cell = |text: &String| match text.parse::<f64>() {
        Ok(_) => format!("<c><v>{text}</v></c>"),
        Err(_) => format!(r#"<c t="str"><v>{text}</v></c>"#),
    };
    let row = |order: &Order| {
        format!(
            "<row>{}</row>{line_end}",
            order.each_ref().map(cell).concat()
        )
    };
    let rows = String::from_iter(orders.iter().map(row));
    let sheet = format!("<worksheet><sheetData>{rows}</sheetData></worksheet>");
    let sheets = r#"<sheets><sheet name="Orders" sheetId="1" r:id="r"/></sheets>"#;
    let book = format!(r#"<workbook xmlns:r="{SCHEMA}">{sheets}</workbook>"#);
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [
        ("_rels/.rels", link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", link("worksheet", "1.xml")),
        ("xl/workbook.xml", book),
        ("xl/1.xml", sheet),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default())?;
        archive.write_all(content.as_bytes())?;
    }
    Ok(archive.finish()?.into_inner())
}
