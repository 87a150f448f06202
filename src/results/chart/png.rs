//! SVG to PNG with a font of our own, since the image has none.

use anyhow::Context;
use resvg::tiny_skia::{Color, Pixmap, Transform};
use resvg::usvg::{FontdbResolver, Options, Resolvers, Tree, fontdb};

const FONT: &[u8] = include_bytes!("inter.otf");

/// On white, at twice the size, for dense screens. A large drawing is scaled less, to save memory.
pub fn rasterize(svg: &str) -> anyhow::Result<Vec<u8>> {
    const PIXELS: f32 = 1e6;
    let fonts = FontdbResolver::new(|| {
        let mut fonts = fontdb::Database::new();
        fonts.load_font_data(FONT.to_vec());
        fonts
    });
    let options = Options {
        font_family: "Inter".to_owned(),
        ..Options::default()
    };
    let resolvers = Resolvers {
        font: &fonts,
        ..Resolvers::default()
    };
    let tree = Tree::from_str(svg, &options, &resolvers)?;
    let size = tree.size();
    let scale = (PIXELS / (size.width() * size.height()))
        .sqrt()
        .clamp(1.0, 2.0);
    let [width, height] = [size.width(), size.height()].map(|side| (side * scale).ceil() as u32);
    let mut pixels = Pixmap::new(width, height).context("the drawing is too large")?;
    pixels.fill(Color::WHITE);
    let scale = Transform::from_scale(scale, scale);
    resvg::render(&tree, scale, &mut pixels.as_mut());
    encode(&pixels)
}

/// Flat colours compress well as they are, and choosing filters would take longer than drawing.
/// Every pixel is opaque, so premultiplied colours are plain ones.
fn encode(pixels: &Pixmap) -> anyhow::Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, pixels.width(), pixels.height());
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_filter(png::Filter::NoFilter);
    encoder.set_deflate_compression(png::DeflateCompression::Level(2));
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels.data())?;
    writer.finish()?;
    Ok(file)
}
