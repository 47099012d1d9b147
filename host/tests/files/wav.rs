//! `.wav` files.

use proptest::collection::vec;
use proptest::prelude::*;
use warpfold::io::{self, ArrayView, AudioSpec, Input, ReadOptions};

use crate::{TestDirectory, assert_error_contains, corrupt_bytes, make_proptest_config, read, to_f64_vec};

const PCM_16: AudioSpec = AudioSpec { rate: 44_100, integer_bits: Some(16), channel_mask: None };
/// Mono PCM at 8 kHz, in 16 and in 24 bits.
const FORMAT_16: &[u8] = b"fmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0";
const FORMAT_24: &[u8] = b"fmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\xc0\x5d\0\0\x03\0\x18\0";
const ODD_CHUNK: &[u8] = b"LIST\x01\0\0\0a\0";

fn encode_wav(samples: ArrayView, audio: AudioSpec) -> anyhow::Result<Vec<u8>> {
    Ok(std::fs::read(TestDirectory::new().write("a.wav", |file| file.write_wav(samples, audio))?)?)
}

fn write_and_read(samples: ArrayView, audio: AudioSpec) -> Input {
    io::read(&TestDirectory::new().create_file("a.wav", encode_wav(samples, audio).unwrap()), &ReadOptions::default())
        .unwrap()
}

/// Returns a RIFF file whose data chunk declares `data_len` bytes and is followed by `rest`.
fn make_riff(format: &[u8], data_len: u32, rest: &[u8]) -> Vec<u8> {
    [b"RIFF", &data_len.saturating_add(36).to_le_bytes()[..], b"WAVE", format, b"data", &data_len.to_le_bytes(), rest]
        .concat()
}

#[track_caller]
fn read_integers(bytes: Vec<u8>) -> Vec<i32> {
    read("a.wav", bytes, "").unwrap().values().to_vec()
}

#[test]
fn round_trip_preserves_samples_and_format() {
    for bits in [8, 16, 24, 32] {
        for channel_mask in [None, Some(0x30)] {
            let audio = AudioSpec { rate: 8000, integer_bits: Some(bits), channel_mask };
            let samples = [i32::MIN >> (32 - bits), i32::MAX >> (32 - bits), 0, -1, 5, 6];
            let actual = write_and_read(ArrayView::new(&[3, 2], &samples), audio);
            assert_eq!((actual.audio, actual.array.shape()), (Some(audio), &[3, 2][..]));
            assert_eq!(actual.array.values::<i32>(), samples);
        }
    }
    let stereo = encode_wav(ArrayView::new(&[2, 2], &[1, 2, 3, 4]), PCM_16).unwrap();
    assert!(stereo.ends_with(&[1, 0, 2, 0, 3, 0, 4, 0]));
    assert_eq!(to_f64_vec(&read("a.wav", stereo, "--column 1").unwrap()), [2.0, 4.0]);
    assert_eq!(write_and_read(ArrayView::new(&[2], &[1.6, -2.4]), PCM_16).array.values::<i32>(), [2, -2]);
}

#[test]
fn non_extensible_24_bit_output_has_a_pcm_header_and_a_pad_byte() {
    let audio = AudioSpec { rate: 8000, integer_bits: Some(24), channel_mask: None };
    let expected = [b"RIFF\x28\0\0\0WAVE", FORMAT_24, b"data\x03\0\0\0\xfe\xff\xff\0"].concat();
    assert_eq!(encode_wav(ArrayView::new(&[1], &[-2]), audio).unwrap(), expected);
}

#[test]
fn filters_preserve_the_channel_mask_unless_a_channel_is_selected() {
    let format = b"fmt \x28\0\0\0\xfe\xff\x04\0\x40\x1f\0\0\0\xfa\0\0\x08\0\x10\0\x16\0\x10\0\x33\0\0\0\
                   \x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71fact\x04\0\0\0\x01\0\0\0";
    let quad = [b"RIFF\x50\0\0\0WAVE", &format[..], b"data\x08\0\0\0\x01\0\x02\0\x03\0\x04\0"].concat();
    let directory = TestDirectory::new();
    directory.create_file("quad.wav", &quad);
    directory.run("convolve quad.wav --mask 1 -o copy.wav").assert_success();
    assert_eq!(directory.read_bytes("copy.wav"), quad);
    directory.run("convolve quad.wav --mask 1 --column 2 -o mono.wav").assert_success();
    assert_eq!(directory.read_bytes("mono.wav"), make_riff(FORMAT_16, 2, &[3, 0]));
}

#[test]
fn samples_that_would_clip_are_written_as_floats() {
    for (peak, expected) in [(98_304, 3.0), (32_768, 1.0), (-65_536, -2.0)] {
        let actual = write_and_read(ArrayView::new(&[2], &[16_384, peak]), PCM_16);
        assert_eq!(actual.audio, Some(AudioSpec { integer_bits: None, ..PCM_16 }));
        assert_eq!(actual.array.values::<f32>(), [0.5, expected]);
    }
    assert_error_contains(encode_wav(ArrayView::new(&[2], &[0.0, f64::NAN]), PCM_16), &["a.wav", "NaN at frame 1"]);
}

#[test]
fn f64_samples_are_read_after_a_chunk_of_odd_length() {
    let chunks = [b"fmt \x10\0\0\0\x03\0\x01\0\x40\x1f\0\0\0\xfa\0\0\x08\0\x40\0", ODD_CHUNK].concat();
    assert_eq!(read("a.wav", make_riff(&chunks, 8, &0.1f64.to_le_bytes()), "").unwrap().values::<f64>(), [0.1]);
}

#[test]
fn a_placeholder_length_extends_to_the_end_of_the_file() {
    for data_len in [0, 0x7fff_f000, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff] {
        assert_eq!(read_integers(make_riff(FORMAT_16, data_len, &[1, 0, 2, 0, 3, 0])), [1, 2, 3]);
        // Silence is not an empty chunk, and four printable bytes are not a chunk identifier.
        assert_eq!(read_integers(make_riff(FORMAT_16, data_len, &[0; 8])), [0; 4]);
        assert_eq!(read_integers(make_riff(FORMAT_16, data_len, b"AAAA\x01\0\x02\0")), [0x4141, 0x4141, 1, 2]);
        assert!(read_integers(make_riff(FORMAT_16, data_len, &[])).is_empty());
        assert_error_contains(read("a.wav", make_riff(FORMAT_16, data_len, &[1, 0, 2]), ""), &["truncated", "3 bytes"]);
    }
    assert_eq!(read_integers(make_riff(FORMAT_24, 0x7fff_efff, &[7, 0, 0, 0])), [7]);
}

#[test]
fn trailing_chunks_are_not_samples() {
    for chunks in [ODD_CHUNK, &ODD_CHUNK[..9], &ODD_CHUNK.repeat(2)] {
        assert!(read_integers(make_riff(FORMAT_16, 0, chunks)).is_empty());
        assert_eq!(read_integers(make_riff(FORMAT_16, 2, &[&[5, 0], chunks].concat())), [5]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_named_pipe_is_read_to_its_end() {
    let directory = TestDirectory::new();
    let path = directory.path("a.wav");
    rustix::fs::mkfifoat(rustix::fs::CWD, &path, rustix::fs::Mode::RWXU).unwrap();
    let input = std::thread::scope(|scope| {
        scope.spawn(|| std::fs::write(&path, make_riff(FORMAT_16, u32::MAX, &[1, 0].repeat(50_000))).unwrap());
        io::read(&path, &ReadOptions::default()).unwrap()
    });
    assert_eq!(input.array.values::<i32>(), [1; 50_000]);
}

#[test]
fn rf64_takes_the_data_length_from_ds64() {
    let make_rf64 = |data_len: u64| {
        let ds64 = [86, data_len, data_len / 2].map(u64::to_le_bytes).concat();
        let data = b"data\xff\xff\xff\xff\x01\0\x02\0";
        [b"RF64\xff\xff\xff\xffWAVEds64\x1c\0\0\0", &ds64[..], &[0; 4], FORMAT_16, data, ODD_CHUNK].concat()
    };
    assert_eq!(read_integers(make_rf64(4)), [1, 2]);
    assert_error_contains(read("a.wav", make_rf64(5_000_000_000), ""), &["truncated", "5000000000 bytes"]);
}

#[test]
fn rifx_is_big_endian() {
    let pcm = b"RIFX\0\0\0\x2aWAVEfmt \0\0\0\x10\0\x01\0\x01\0\0\x1f\x40\0\0\x5d\xc0\0\x03\0\x18data\0\0\0\x06";
    assert_eq!(read_integers([&pcm[..], &[0, 1, 2, 0xff, 0xff, 0xfe]].concat()), [258, -2]);
    let float = b"RIFX\0\0\0\x28WAVEfmt \0\0\0\x10\0\x03\0\x01\0\0\x1f\x40\0\0\x7d\0\0\x04\0\x20data\0\0\0\x04";
    assert_eq!(to_f64_vec(&read("a.wav", [&float[..], &0.375f32.to_be_bytes()].concat(), "").unwrap()), [0.375]);
}

#[test]
fn a_truncated_file_is_rejected() {
    let bytes = encode_wav(ArrayView::new(&[100], &[7; 100]), PCM_16).unwrap();
    for len in [44, 60, bytes.len() - 2] {
        assert_error_contains(read("a.wav", &bytes[..len], ""), &["a.wav", "truncated", "200 bytes"]);
    }
}

proptest! {
    #![proptest_config(make_proptest_config())]

    #[test]
    fn a_corrupt_file_gives_a_bounded_array_or_a_named_error(edits in vec(any::<(usize, u8)>(), 1..4), len: usize) {
        let bytes = make_riff(FORMAT_16, 12, &[1; 12]);
        match read("a.wav", corrupt_bytes(bytes, &edits, len), "") {
            Ok(array) => prop_assert!(array.as_host_view().len() <= 12),
            Err(error) => prop_assert!(error.to_string().contains("a.wav")),
        }
    }
}
