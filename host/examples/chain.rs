//! Smooths noisy channels, computes each one's envelope, and finds its peak. Only the peaks are downloaded.

use warpfold::{
    Device, convolve,
    reduce::{self, Layout, Request, Stat},
    stencil::{self, Min},
};

const CHANNEL_COUNT: usize = 4;
const SAMPLE_COUNT: usize = 100_000;

/// Returns a sample of an alternating signal plus a Gaussian pulse, whose centre depends on `channel`.
fn compute_sample(channel: usize, index: usize) -> f32 {
    let distance = (index as f32 - 20_000.0 * (channel + 1) as f32) / 100.0;
    (-distance * distance).exp() + if index.is_multiple_of(2) { 0.3 } else { -0.3 }
}

fn main() -> warpfold::Result<()> {
    let (device, shape) = (Device::auto()?, [CHANNEL_COUNT, SAMPLE_COUNT]);

    // Plans and arrays are created once.
    let mut smooth = convolve::Plan::new(&device, &shape, &[0.25, 0.5, 0.25], convolve::Options::default())?;
    let mut envelope = stencil::Plan::new(&device, &shape, Min, 21, stencil::Options::default())?;
    let peaks = reduce::Plan::new(&device, Layout::axis(&shape, 1)?, Request::new(&[Stat::Max, Stat::ArgMax]))?;
    let values: Vec<f32> = (0..CHANNEL_COUNT * SAMPLE_COUNT)
        .map(|index| compute_sample(index / SAMPLE_COUNT, index % SAMPLE_COUNT))
        .collect();
    let (mut signal, mut smoothed) = (device.upload(&values)?, device.scratch(values.len())?);
    let mut results = peaks.results()?;

    // On a GPU these three calls only enqueue kernels.
    smooth.run(signal.view(), smoothed.view_mut())?;
    envelope.run(smoothed.view(), signal.view_mut())?;
    peaks.run(signal.view(), &mut results)?;

    let statistics = results.read()?;
    println!("on the {}: peaks of {:?} at {:?}", device.name(), statistics.max, statistics.argmax);
    assert_eq!(statistics.argmax, [20_000, 40_000, 60_000, 80_000]);
    Ok(())
}
