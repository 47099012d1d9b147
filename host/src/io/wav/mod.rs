//! WAV audio. Samples keep their stored values: a 16-bit file gives integers from −32768 to 32767.
//!
//! May depend on `io::{source, convert}`, `array` and `memory`.

mod header;

use std::io::{BufReader, Cursor, Read, Seek, Write};
use std::path::Path;

use anyhow::{Result, bail};

use super::{convert, source};
use crate::array::{DynArray, HostView, size_of_dtype};
use crate::{Dtype, memory};
use header::Header;

/// The number of samples converted at a time.
const BATCH_LEN: usize = 1 << 14;

/// The sample rate and sample format of a `.wav` file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AudioSpec {
    /// Frames per second.
    pub rate: u32,
    /// The width of integer samples (8, 16, 24 or 32), or `None` for floats, whose full scale is 1.
    pub integer_bits: Option<u16>,
    /// The speaker positions of a `WAVE_FORMAT_EXTENSIBLE` file, or `None` for any other header.
    pub channel_mask: Option<u32>,
}

/// Returns the samples, as (frames) or (frames, channels) and converted to `dtype` if given, and their format.
pub(super) fn read(path: &Path, dtype: Option<Dtype>) -> Result<(DynArray, AudioSpec)> {
    let (file, file_len) = source::open(path)?;
    if file_len.is_some() {
        return read_samples(BufReader::new(file), dtype);
    }
    // The header of a pipe may not give the frame count, so the pipe is read to its end first.
    let mut bytes = Vec::new();
    loop {
        memory::try_reserve(&mut bytes, BATCH_LEN)?;
        if (&file).take(BATCH_LEN as u64).read_to_end(&mut bytes)? == 0 {
            return read_samples(BufReader::new(Cursor::new(bytes)), dtype);
        }
    }
}

fn read_samples(mut reader: BufReader<impl Read + Seek>, dtype: Option<Dtype>) -> Result<(DynArray, AudioSpec)> {
    let Header { audio, byte_order, channel_count, sample_size, frame_count } = Header::read(&mut reader)?;
    let default_dtype = match (audio.integer_bits, sample_size) {
        (Some(_), _) => Dtype::I32,
        (None, 4) => Dtype::F32,
        (None, _) => Dtype::F64,
    };
    let decode_sample = |bytes: &[u8]| match (default_dtype, byte_order.decode(bytes)) {
        (Dtype::F32, bits) => f32::from_bits(bits as u32).into(),
        (Dtype::F64, bits) => f64::from_bits(bits),
        (_, unsigned) if sample_size == 1 => unsigned as f64 - 128.0,
        (_, bits) => f64::from((bits as i32) << (32 - 8 * sample_size) >> (32 - 8 * sample_size)),
    };
    let (shape, dtype) = ([frame_count, channel_count], dtype.unwrap_or(default_dtype));
    let mut array = DynArray::zeros(if channel_count == 1 { &shape[..1] } else { &shape }, dtype)?;
    for (batch, output) in array.bytes_mut().chunks_mut(BATCH_LEN * size_of_dtype(dtype)).enumerate() {
        let mut bytes = vec![0; output.len() / size_of_dtype(dtype) * sample_size];
        reader.read_exact(&mut bytes)?;
        let samples: Vec<f64> = bytes.chunks_exact(sample_size).map(decode_sample).collect();
        convert::convert_slice(&samples, batch * BATCH_LEN, dtype, output)?;
    }
    Ok((array, audio))
}

/// Writes (frames) or (frames, channels) in the format of `audio`, or as floats if that format would clip.
/// Returns a note for the user if the peak exceeds full scale.
pub(super) fn write(writer: &mut impl Write, array: HostView, audio: AudioSpec) -> Result<Option<String>> {
    let (frame_count, channel_count) = match *array.shape() {
        [frame_count] => (frame_count, 1),
        [frame_count, channel_count @ 1..=1024] => (frame_count, channel_count),
        _ => bail!("the shape is {:?}; expected (frames) or (frames, 1 to 1024 channels)", array.shape()),
    };
    let samples = (0..array.len()).map(|index| array.get(index));
    if let Some(index) = samples.clone().position(|sample| !(sample as f32).is_finite()) {
        bail!("a .wav file cannot store the value {:?} at frame {}", array.get(index), index / channel_count);
    }
    let (min, max) = samples.clone().fold((0f64, 0f64), |(min, max), sample| (min.min(sample), max.max(sample)));
    let full_scale = audio.integer_bits.map_or(1.0, |bits| 2f64.powi(i32::from(bits) - 1));
    let is_in_range = min.round_ties_even() >= -full_scale && max.round_ties_even() < full_scale;
    let integer_bits = audio.integer_bits.filter(|_| is_in_range);

    writer.write_all(&header::encode_header(
        AudioSpec { integer_bits, ..audio },
        channel_count as u16,
        frame_count,
    )?)?;
    let sample_size = usize::from(integer_bits.unwrap_or(32) / 8);
    for sample in samples {
        let bytes = match integer_bits {
            None => ((sample / full_scale) as f32).to_le_bytes(),
            Some(8) => (sample.round_ties_even() as i32 + 128).to_le_bytes(),
            Some(_) => (sample.round_ties_even() as i32).to_le_bytes(),
        };
        writer.write_all(&bytes[..sample_size])?;
    }
    // A chunk of odd length is followed by a pad byte.
    writer.write_all(&[0][..array.len() * sample_size % 2])?;

    let peak = max.max(-min) / full_scale;
    let exceeds_full_scale = peak > 1.0 || integer_bits != audio.integer_bits;
    Ok(exceeds_full_scale.then(|| format!("the peak is {peak:.3} times full scale; stored unclipped as 32-bit floats")))
}
