//! Boolean masks, read from an image or an array.

use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::array::HostView;
use crate::heat::Array;
use crate::io::{Format, ReadOptions, grid::get_2d_shape, read, source};
use crate::memory;

/// Reads a mask that selects the nonzero elements of an array, or the light pixels of a `.png`.
///
/// In an image with transparent pixels, it selects the opaque ones, whatever their colour. Row 0 is at the bottom.
pub(super) fn read_mask(path: &Path) -> Result<Array<bool>> {
    match Format::from_path(path) {
        Some(Format::Png) => read_png_mask(path),
        _ => select_nonzero(read(path, &ReadOptions::default())?.array.as_host_view()),
    }
    .with_context(|| source::get_display_name(path))
}

fn select_nonzero(array: HostView) -> Result<Array<bool>> {
    let shape = get_2d_shape(array)?;
    if let Some(index) = (0..array.len()).find(|&index| array.get(index).is_nan()) {
        bail!("the mask is NaN at row {}, column {}; expected a number", index / shape[1], index % shape[1]);
    }
    Ok(Array { shape: shape.to_vec(), values: memory::try_from_fn(array.len(), &|index| array.get(index) != 0.0)? })
}

fn read_png_mask(path: &Path) -> Result<Array<bool>> {
    const DECODE_ERROR: &str = "truncated or not a .png file";
    let mut decoder = png::Decoder::new(BufReader::new(source::open(path)?.0));
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().context(DECODE_ERROR)?;
    let mut bytes = memory::zeroed::<u8>(reader.output_buffer_size().context("the image size overflows usize")?)?;
    // The decoder buffers up to six rows in a `Vec` that doubles, and aborts if that fails.
    let row_size = bytes.len() / reader.info().height as usize;
    memory::check_available_memory(12 * row_size as u128)?;
    let frame = reader.next_frame(&mut bytes).context(DECODE_ERROR)?;

    let (sample_size, channel_count) = (frame.bit_depth as usize / 8, frame.color_type.samples());
    let (colour_count, has_alpha) = (if channel_count < 3 { 1 } else { 3 }, channel_count % 2 == 0);
    let rows = bytes[..frame.buffer_size()].chunks_exact(frame.line_size).rev();
    let pixels = rows.flat_map(|row| row.chunks_exact(channel_count * sample_size));
    let is_opaque = |pixel: &[u8]| !has_alpha || pixel[colour_count * sample_size] >= 128;
    let get_intensity = |pixel: &[u8]| -> u32 {
        let decode_sample = |sample: &[u8]| sample.iter().fold(0, |value, &byte| value << 8 | u32::from(byte));
        pixel.chunks_exact(sample_size).take(colour_count).map(decode_sample).sum()
    };
    let (shape, mut inside) = ([frame.height as usize, frame.width as usize], Vec::new());
    memory::try_reserve(&mut inside, shape[0] * shape[1])?;
    if pixels.clone().all(is_opaque) {
        // The threshold is the midrange, so that labels of 0 and 1 work as well as black and white.
        let intensities = pixels.map(get_intensity);
        let (min, max) = intensities.clone().fold((u32::MAX, 0), |(min, max), value| (min.min(value), max.max(value)));
        let threshold = if min == max { 0 } else { min.midpoint(max) };
        inside.extend(intensities.map(|intensity| intensity > threshold));
    } else {
        inside.extend(pixels.map(is_opaque));
    }
    Ok(Array { shape: shape.to_vec(), values: inside })
}
