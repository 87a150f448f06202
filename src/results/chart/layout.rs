//! Turns a chart's data into positions for its template.

use askama::Template;

use super::axis::Axis;
use super::{Across, Chart, Point, Series, Unit};
use crate::text;

/// Okabe and Ito's colours, without the yellow. `chart.css` has them too, beside their dark twins.
const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b87f00", "#3d9bd1", "#4d5563",
];
/// The three lists' lengths share no factor, so looks differ in more than colour for a long time.
const DASHES: [&str; 4] = ["none", "7 3", "2 3", "9 3 2 3"];
const MARKERS: [&str; 5] = [
    "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "M-2.7-2.7h5.4v5.4h-5.4z",
    "M0-3.6 3.5 2.6h-7z",
    "M0-3.7 3.7 0 0 3.7-3.7 0z",
    "M0 3.6 3.5-2.6h-7z",
];
/// A generous average, since a page draws with the reader's own font.
const CHARACTER_WIDTH: f64 = 6.8;
const ROW_HEIGHT: f64 = 20.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Frame {
    Bare,
    Axes,
    Titled,
}

#[derive(Template)]
#[template(path = "chart.svg", config = "src/results/chart/askama.toml")]
pub struct Drawing {
    title: String,
    frame: Frame,
    width: f64,
    height: f64,
    plot: Plot,
    levels: Vec<(f64, String)>,
    ticks: Vec<(f64, String)>,
    caption: &'static str,
    limit: Option<f64>,
    lines: Vec<Line>,
}

struct Plot {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

struct Line {
    name: String,
    hue: usize,
    dash: &'static str,
    marker: &'static str,
    /// Its place in the legend.
    key: Option<(f64, f64)>,
    trace: String,
    dots: Vec<Dot>,
}

struct Dot {
    x: f64,
    y: f64,
    scale: f64,
    marked: bool,
    title: String,
    link: Option<String>,
}

impl Drawing {
    pub fn new(chart: &Chart, frame: Frame) -> Self {
        let (width, height) = match frame {
            Frame::Bare => (120.0, 28.0),
            _ => (f64::from(chart.size.0), f64::from(chart.size.1)),
        };
        let heading = if frame == Frame::Titled { 32.0 } else { 0.0 };
        let keys = match frame {
            Frame::Axes if chart.series.len() < 2 => Vec::new(),
            Frame::Bare => Vec::new(),
            _ => legend(&chart.series, width, heading + 12.0),
        };
        let above = keys.last().map_or(heading, |(_, y)| y + 12.0);
        let caption = match chart.across {
            Across::Count(caption) if frame != Frame::Bare => caption,
            _ => "",
        };
        let (left, right, top, bottom) = match frame {
            Frame::Bare => (5.0, 5.0, 5.0, 5.0),
            _ if caption.is_empty() => (56.0, 40.0, 12.0, 28.0),
            _ => (56.0, 24.0, 12.0, 44.0),
        };
        let plot = Plot {
            left,
            right: width - right,
            top: above + top,
            bottom: above + height - bottom,
        };

        let points = || chart.series.iter().flat_map(|series| &series.points);
        let (first, last) = extent(points().map(|point| point.x));
        let (lowest, highest) = extent(points().filter_map(value));
        let fits = |limit: &f64| highest == 0.0 || *limit < highest * 10.0;
        let limit = chart.limit.filter(fits);
        let across = match frame {
            Frame::Bare => Axis::between(first, last),
            _ => Axis::across(chart.across, first, last, (width / 100.0).floor().max(2.0)),
        };
        let up = match (frame, chart.unit, limit) {
            // Stretched to its own extent, a steady line's noise would look like a collapse.
            (Frame::Bare, ..) => Axis::between(lowest.min(highest * 0.8), highest),
            (_, Unit::Percent, None) if highest > 0.5 => Axis::rates(lowest),
            _ => Axis::values(chart.unit, highest.max(limit.unwrap_or_default())),
        };
        let x = |value| tenths(plot.left + (plot.right - plot.left) * across.share(value));
        let y = |value| tenths(plot.bottom - (plot.bottom - plot.top) * up.share(value));
        let hues = hues(&chart.series);
        let line = |(n, series): (usize, &Series)| Line {
            key: keys.get(n).copied(),
            ..Line::new(
                chart,
                series,
                hues[n],
                (plot.right - plot.left) / 7.0,
                |point| Some((x(point.x), y(value(point)?))),
            )
        };
        let ticks = across.ticks.iter().filter(|_| points().next().is_some());
        Self {
            title: text::line(&chart.title, 100),
            frame,
            width,
            height: above + height,
            levels: Vec::from_iter(up.ticks.iter().map(|(at, label)| (y(*at), label.clone()))),
            ticks: Vec::from_iter(ticks.map(|(at, label)| (x(*at), label.clone()))),
            caption,
            limit: limit.map(y),
            // The first series matters most, so it is drawn last.
            lines: chart.series.iter().enumerate().rev().map(line).collect(),
            plot,
        }
    }
}

impl Line {
    /// Past `room` points, markers shrink so as not to hide the line.
    fn new(
        chart: &Chart,
        series: &Series,
        hue: usize,
        room: f64,
        place: impl Fn(&Point) -> Option<(f64, f64)>,
    ) -> Self {
        let name = name(series);
        let scale = tenths((room / series.points.len() as f64).clamp(0.4, 1.0));
        let (mut trace, mut dots, mut is_joined) = (String::new(), Vec::new(), false);
        for point in &series.points {
            let (Some((x, y)), Some(value)) = (place(point), point.y) else {
                is_joined = false;
                continue;
            };
            trace += &match (is_joined, chart.across) {
                (false, _) => format!("M{x} {y}"),
                (true, Across::Time) => format!("H{x}V{y}"),
                (true, Across::Count(_)) => format!("L{x} {y}"),
            };
            is_joined = true;
            let plain = || format!("{name}: {}", chart.unit.show(value));
            dots.push(Dot {
                x,
                y,
                scale: if point.marked { 1.4 } else { scale },
                marked: point.marked,
                title: text::line(&point.title.clone().unwrap_or_else(plain), 300),
                link: point.link.clone(),
            });
        }
        Self {
            name,
            hue,
            dash: DASHES[series.look % DASHES.len()],
            marker: MARKERS[series.look % MARKERS.len()],
            key: None,
            trace,
            dots,
        }
    }

    fn colour(&self) -> &'static str {
        COLOURS[self.hue]
    }
}

/// Each series' own colour, or a spare one if an earlier series has that.
fn hues(series: &[Series]) -> Vec<usize> {
    let own = Vec::from_iter(series.iter().map(|series| series.look % COLOURS.len()));
    // From the end, since the first colour is the main series' in other charts.
    let mut spare = (0..COLOURS.len()).rev().filter(|hue| !own.contains(hue));
    let hue = |(n, &hue): (usize, &usize)| match own[..n].contains(&hue) {
        true => spare.next().unwrap_or(hue),
        false => hue,
    };
    own.iter().enumerate().map(hue).collect()
}

/// Where each series' key goes, in as many rows as it takes.
fn legend(series: &[Series], width: f64, top: f64) -> Vec<(f64, f64)> {
    const MARGIN: f64 = 16.0;
    let (mut x, mut y) = (MARGIN, top);
    let place = |series| {
        let needed = 50.0 + CHARACTER_WIDTH * name(series).chars().count() as f64;
        if x > MARGIN && x + needed > width {
            (x, y) = (MARGIN, y + ROW_HEIGHT);
        }
        let key = (x.round(), y);
        x += needed;
        key
    };
    series.iter().map(place).collect()
}

fn name(series: &Series) -> String {
    text::line(&series.name, 60)
}

fn value(point: &Point) -> Option<f64> {
    point.y.filter(|y| y.is_finite())
}

fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let ranges = values.map(|value| (value, value));
    let whole = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    whole.unwrap_or_default()
}

fn tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
