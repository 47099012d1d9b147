//! The part of a plan that is the same for every filter and device.

use super::geometry::FilterGeometry;
use crate::{Device, Element, Result, View, ViewMut, runtime::OverflowFlag};

/// The arguments of one run. The lengths of `input` and `output` match the geometry.
pub struct Operands<'a, T, U> {
    pub input: View<'a, T>,
    pub output: ViewMut<'a, U>,
    pub cval: T,
    /// `None` for float outputs.
    pub overflow: Option<&'a OverflowFlag>,
}

/// One algorithm, prepared for one geometry on one device.
pub trait Executor<T, U>: Send + Sync {
    /// Computes the output on the CPU, or enqueues the computation on a GPU.
    fn run(&mut self, operands: Operands<T, U>) -> Result<()>;
}

/// The public description `A` of an algorithm, and its executor.
pub type Selection<T, U, A> = (A, Box<dyn Executor<T, U>>);

/// Validates operands, dispatches to an [`Executor`], and reports integer overflow.
pub struct FilterPlan<T, U, A> {
    device: Device,
    geometry: FilterGeometry,
    cval: T,
    overflow: Option<OverflowFlag>,
    /// `None` if the output is empty.
    selection: Option<Selection<T, U, A>>,
}

impl<T: Element, U: Element, A: Copy> FilterPlan<T, U, A> {
    /// Calls `select` unless the output is empty.
    pub fn new(
        device: &Device,
        geometry: FilterGeometry,
        cval: T,
        select: impl FnOnce(&FilterGeometry) -> Result<Selection<T, U, A>>,
    ) -> Result<Self> {
        let selection = (geometry.layout.output_count() > 0).then(|| select(&geometry)).transpose()?;
        let overflow = (!U::DTYPE.is_float()).then(|| OverflowFlag::new(device)).transpose()?;
        Ok(Self { device: device.clone(), geometry, cval, overflow, selection })
    }

    pub fn output_shape(&self) -> &[usize] {
        &self.geometry.output_shape
    }

    pub fn algorithm(&self) -> Option<A> {
        self.selection.as_ref().map(|(algorithm, _)| *algorithm)
    }

    pub fn run(&mut self, input: View<T>, mut output: ViewMut<U>) -> Result<()> {
        input.check_len("the signal", self.geometry.layout.input_count())?;
        output.view().check_len("the output", self.geometry.layout.output_count())?;
        let Some((_, executor)) = &mut self.selection else { return Ok(()) };
        executor.run(Operands { input, output: output.view_mut(), cval: self.cval, overflow: self.overflow.as_ref() })
    }

    /// Waits for the device. Returns `Error::Overflow` if a run since the last call overflowed.
    pub fn finish(&mut self) -> Result<()> {
        let Some(overflow) = &mut self.overflow else { return self.device.synchronize() };
        overflow.check(U::DTYPE).or_else(|error| overflow.clear().and(Err(error)))
    }
}
