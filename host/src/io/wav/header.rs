//! The chunks of a `.wav` file other than its samples, in the RIFF, RIFX and RF64 containers.

use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};

use super::AudioSpec;

const FORMAT_PCM: u16 = 1;
const FORMAT_FLOAT: u16 = 3;
/// Marks a `fmt ` chunk with a channel mask, whose subformat GUID starts with one of the two tags above.
const FORMAT_EXTENSIBLE: u16 = 0xfffe;
/// The subformat GUID after its first four bytes.
const GUID_SUFFIX: [u8; 12] = [0, 0, 0x10, 0, 0x80, 0, 0, 0xaa, 0, 0x38, 0x9b, 0x71];
const CHUNK_HEADER_SIZE: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ByteOrder {
    Little,
    Big,
}

impl ByteOrder {
    /// Decodes an unsigned integer of up to eight bytes.
    #[inline]
    pub fn decode(self, bytes: &[u8]) -> u64 {
        let append_byte = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        if self == Self::Big { bytes.iter().fold(0, append_byte) } else { bytes.iter().rfold(0, append_byte) }
    }
}

pub(super) struct Header {
    pub audio: AudioSpec,
    pub byte_order: ByteOrder,
    pub channel_count: usize,
    /// Bytes per sample.
    pub sample_size: usize,
    pub frame_count: usize,
}

impl Header {
    /// Parses the header, and leaves `reader` at the first sample.
    pub fn read(reader: &mut BufReader<impl Read + Seek>) -> Result<Self> {
        let file_len = reader.seek(SeekFrom::End(0))?;
        reader.rewind()?;
        let byte_order = match read_up_to(reader, 12)?.as_chunks().0 {
            [id, _, form] if form == b"WAVE" && [b"RIFF", b"RF64", b"BW64"].contains(&id) => ByteOrder::Little,
            [id, _, form] if form == b"WAVE" && id == b"RIFX" => ByteOrder::Big,
            _ => bail!("not a .wav file: expected RIFF, RIFX or RF64 at byte 0 and WAVE at byte 8"),
        };
        let (mut format, mut ds64) = (Vec::new(), Vec::new());
        let declared_len = loop {
            let (id, len) = read_chunk_header(reader, byte_order).context("truncated: there is no data chunk")?;
            let prefix = match &id {
                b"data" if len == 0xffff_ffff => break ds64.get(8..16).map_or(len, |len| byte_order.decode(len)),
                b"data" => break len,
                b"fmt " => &mut format,
                b"ds64" => &mut ds64,
                _ => &mut Vec::new(),
            };
            *prefix = read_up_to(reader, len.min(40))?;
            reader.seek_relative((len.next_multiple_of(2) - prefix.len() as u64) as i64)?;
        };
        let data_offset = reader.stream_position()?;

        let get_field =
            |offset: usize, len: usize| format.get(offset..offset + len).map_or(0, |bytes| byte_order.decode(bytes));
        let is_extensible = get_field(0, 2) == u64::from(FORMAT_EXTENSIBLE);
        // In RIFX, writers disagree on which half of the GUID's first field holds the tag. The other half is 0.
        let tag = if is_extensible { get_field(24, 2) | get_field(26, 2) } else { get_field(0, 2) } as u16;
        let (channel_count, rate, frame_size) = (get_field(2, 2), get_field(4, 4) as u32, get_field(12, 2));
        let sample_size = get_field(14, 2).div_ceil(8);
        ensure!(
            matches!((tag, sample_size), (FORMAT_PCM, 1..=4) | (FORMAT_FLOAT, 4 | 8)),
            "unsupported encoding (format tag {tag}, {sample_size} bytes per sample); save it as PCM or float"
        );
        ensure!(
            rate > 0 && channel_count > 0 && frame_size == channel_count * sample_size,
            "invalid header: {channel_count} channels of {sample_size} bytes in frames of {frame_size} bytes, {rate} Hz"
        );

        let stored_len = file_len - data_offset;
        let data_len = if is_placeholder_len(declared_len, frame_size)
            && !has_only_chunks(reader, byte_order, data_offset + declared_len.next_multiple_of(2), file_len)
        {
            let has_pad_byte = stored_len.is_multiple_of(2) && stored_len % frame_size == 1;
            stored_len - u64::from(has_pad_byte)
        } else {
            let Some(excess) = stored_len.checked_sub(declared_len) else {
                bail!("truncated: the header declares {declared_len} bytes of samples, and the file has {stored_len}");
            };
            // Writers that do not switch to RF64 at 4 GiB store the length modulo 2^32.
            declared_len + (excess >> 32 << 32)
        };
        ensure!(
            data_len.is_multiple_of(frame_size),
            "truncated: {data_len} bytes of samples are not a multiple of the frame size, {frame_size}"
        );
        reader.seek(SeekFrom::Start(data_offset))?;
        let audio = AudioSpec {
            rate,
            integer_bits: (tag == FORMAT_PCM).then_some(8 * sample_size as u16),
            channel_mask: is_extensible.then(|| get_field(20, 4) as u32),
        };
        let (channel_count, sample_size) = (channel_count as usize, sample_size as usize);
        Ok(Self { audio, byte_order, channel_count, sample_size, frame_count: (data_len / frame_size).try_into()? })
    }
}

/// Returns true if `len` is a data length that writers store when they cannot seek back, or are interrupted.
fn is_placeholder_len(len: u64, frame_size: u64) -> bool {
    // SoX rounds its placeholder down to whole frames.
    [0, 0x7fff_f000, 0x7fff_f000 / frame_size * frame_size, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff].contains(&len)
}

/// Returns true if the bytes in `offset..file_len` are zero or more complete chunks, and so are not samples.
fn has_only_chunks(reader: &mut (impl Read + Seek), byte_order: ByteOrder, mut offset: u64, file_len: u64) -> bool {
    while offset < file_len {
        match reader.seek(SeekFrom::Start(offset)).ok().and_then(|_| read_chunk_header(reader, byte_order)) {
            Some((id, len)) if id.iter().all(|byte| (b' '..=b'~').contains(byte)) => {
                offset += CHUNK_HEADER_SIZE + len;
                // The last chunk may lack its pad byte.
                offset += if offset < file_len { len % 2 } else { 0 };
            }
            _ => return false,
        }
    }
    offset == file_len
}

/// Returns the next chunk's identifier and length, which excludes its pad byte.
fn read_chunk_header(reader: &mut impl Read, byte_order: ByteOrder) -> Option<([u8; 4], u64)> {
    let mut words = [[0; 4]; 2];
    reader.read_exact(words.as_flattened_mut()).ok()?;
    Some((words[0], byte_order.decode(&words[1])))
}

fn read_up_to(reader: &mut impl Read, max_len: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(max_len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the bytes of a RIFF file before the first sample. Floats have 32 bits.
pub(super) fn encode_header(audio: AudioSpec, channel_count: u16, frame_count: usize) -> Result<Vec<u8>> {
    let (tag, bits) = audio.integer_bits.map_or((FORMAT_FLOAT, 32), |bits| (FORMAT_PCM, bits));
    ensure!(matches!(bits, 8 | 16 | 24 | 32), "integer_bits is {bits}; expected 8, 16, 24 or 32");
    let frame_size = channel_count * (bits / 8);
    let byte_rate = audio.rate.checked_mul(frame_size.into()).filter(|&byte_rate| byte_rate > 0);
    let byte_rate = byte_rate.with_context(|| format!("the sample rate {} is out of range", audio.rate))?;
    // A mask with more speakers than there are channels belongs to a file from which channels were selected.
    let channel_mask = audio.channel_mask.filter(|mask| mask.count_ones() <= channel_count.into());

    let stored_tag = if channel_mask.is_some() { FORMAT_EXTENSIBLE } else { tag };
    let mut format = [stored_tag, channel_count].map(u16::to_le_bytes).concat();
    format.extend([audio.rate, byte_rate].map(u32::to_le_bytes).as_flattened());
    format.extend([frame_size, bits].map(u16::to_le_bytes).as_flattened());
    // Every format but `WAVE_FORMAT_PCM` continues with the size of its extension.
    if let Some(mask) = channel_mask {
        format.extend([22, bits].map(u16::to_le_bytes).as_flattened());
        format.extend([mask, tag.into()].map(u32::to_le_bytes).as_flattened());
        format.extend(GUID_SUFFIX);
    } else if tag == FORMAT_FLOAT {
        format.extend([0, 0]);
    }

    let mut chunks = [b"WAVEfmt ", &(format.len() as u32).to_le_bytes()[..], &format].concat();
    if stored_tag != FORMAT_PCM {
        chunks.extend([*b"fact", 4u32.to_le_bytes(), (frame_count as u32).to_le_bytes()].as_flattened());
    }
    let data_len = frame_count as u64 * u64::from(frame_size);
    let Ok(riff_len) = u32::try_from(chunks.len() as u64 + CHUNK_HEADER_SIZE + data_len.next_multiple_of(2)) else {
        bail!("the samples take {data_len} bytes, and the limit for a .wav output is 4 GiB; use .npy");
    };
    Ok([b"RIFF", &riff_len.to_le_bytes()[..], &chunks, b"data", &(data_len as u32).to_le_bytes()].concat())
}
