//! Line charts, as SVG for pages and as PNG for Slack.
//!
//! A drawing carries its light colours as attributes, and no style or script. A page that includes
//! [`STYLE`] recolours it for light and dark.

mod axis;
mod layout;
mod png;

use chrono::{DateTime, Utc};

pub use axis::{Across, Unit};
pub use png::rasterize;

/// Reads the page's `--text`, `--muted`, `--line` and `--card`.
pub const STYLE: &str = include_str!("chart.css");

#[derive(Clone, Debug)]
pub struct Chart {
    /// Names the chart to a screen reader, and heads the PNG.
    pub title: String,
    pub across: Across,
    pub unit: Unit,
    /// Two or more get a legend.
    pub series: Vec<Series>,
    /// A dashed level, such as an SLO. It is left out if it would flatten the lines.
    pub limit: Option<f64>,
    /// Width and height. Text is 12 units high, so a narrow place wants a narrow chart.
    pub size: (u32, u32),
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub name: String,
    /// Picks a colour, a dash and a marker. Keep it the same for one name in every chart.
    pub look: usize,
    /// From left to right.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Default)]
pub struct Point {
    pub x: f64,
    /// Without one, the line has a gap.
    pub y: Option<f64>,
    /// Drawn large and hollow, as for a failure.
    pub marked: bool,
    /// The tooltip, if not the series' name and the value.
    pub title: Option<String>,
    pub link: Option<String>,
}

impl Point {
    pub fn new(x: f64, y: Option<f64>) -> Self {
        Self {
            x,
            y,
            ..Self::default()
        }
    }

    /// For a chart across time.
    pub fn at(time: DateTime<Utc>, y: Option<f64>) -> Self {
        Self::new(time.timestamp() as f64, y)
    }
}

impl Chart {
    /// Step lines across time.
    pub fn new(title: impl Into<String>, unit: Unit, series: Vec<Series>) -> Self {
        Self {
            title: title.into(),
            across: Across::Time,
            unit,
            series,
            limit: None,
            size: (720, 280),
        }
    }

    /// All text is escaped, so the result can go into a page as it is.
    pub fn svg(&self) -> String {
        layout::Drawing::new(self, layout::Frame::Axes).to_string()
    }

    /// The lines alone, the size of a word or two.
    pub fn sparkline(&self) -> String {
        layout::Drawing::new(self, layout::Frame::Bare).to_string()
    }

    /// Takes tens of milliseconds of CPU.
    pub fn png(&self) -> anyhow::Result<Vec<u8>> {
        rasterize(&layout::Drawing::new(self, layout::Frame::Titled).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(name: &str, look: usize, values: &[Option<f64>]) -> Series {
        let week = |week: usize| 1_798_848_000.0 + 604_800.0 * week as f64;
        let points = values.iter().enumerate();
        Series {
            name: name.into(),
            look,
            points: points.map(|(n, y)| Point::new(week(n), *y)).collect(),
        }
    }

    fn chart(values: &[Option<f64>]) -> Chart {
        Chart::new("Pass rate", Unit::Percent, vec![series("ars", 0, values)])
    }

    fn trace(svg: &str) -> &str {
        let (_, rest) = svg.split_once(r#"class="trace" d=""#).unwrap();
        rest.split_once('"').unwrap().0
    }

    #[test]
    fn a_missing_value_breaks_the_line() {
        let svg = chart(&[Some(0.5), Some(1.0), None, Some(0.0), Some(0.2)]).svg();
        assert_eq!(trace(&svg).matches('M').count(), 2, "{svg}");
        assert!(svg.contains(">100%<") && svg.contains("<title>ars: 20%</title>"));
    }

    #[test]
    fn text_stays_text_and_nothing_needs_inline_style() {
        let mut chart = chart(&[Some(0.5)]);
        chart.title = "<script>\u{0}".into();
        chart.series.push(series("</svg>&", 1, &[Some(0.1)]));
        chart.series[0].points[0].link = Some("/runs/1?a=\"b\"".into());
        let svg = chart.svg();
        assert!(!svg.contains("<script") && !svg.contains("style"), "{svg}");
        assert!(svg.contains(r#"href="/runs/1?a=&#34;b&#34;""#), "{svg}");
        assert_eq!(svg.matches("</svg>").count(), 1);
        chart.png().unwrap();
    }

    #[test]
    fn no_two_lines_share_a_colour_while_one_is_spare() {
        let all = [0, 1, 8, 6, 15].map(|look| series("agent", look, &[Some(0.5)]));
        let svg = Chart::new("Pass rate", Unit::Percent, all.into()).svg();
        let mut hues = Vec::from_iter(svg.split("hue-").skip(1).map(|rest| &rest[..1]));
        hues.dedup();
        assert_eq!(hues, ["4", "6", "5", "1", "0"]);
    }

    #[test]
    fn odd_data_still_draws() {
        let odd = [0.0, -1.0, 1e-300, 1e300, f64::NAN, f64::INFINITY].map(|y| vec![Some(y)]);
        for values in odd.into_iter().chain([vec![], vec![None]]) {
            for unit in [Unit::Percent, Unit::Number, Unit::Rank, Unit::Milliseconds] {
                let chart = Chart {
                    unit,
                    ..chart(&values)
                };
                for svg in [chart.svg(), chart.sparkline()] {
                    assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
                }
            }
        }
    }

    #[test]
    fn the_png_has_its_text() {
        let titled = |title: &str| Chart::new(title, Unit::Number, vec![]).png().unwrap();
        assert!(titled("One").starts_with(b"\x89PNG"));
        assert_ne!(titled("One"), titled("Two"));
    }
}
