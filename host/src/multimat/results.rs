//! The input and output arrays of the operations.

use crate::{DeviceArray, Result, View, ViewMut};

/// The three results, as host vectors or as arrays on a device.
#[derive(Clone, Debug, PartialEq)]
pub struct Results<A = Vec<f64>> {
    /// One value per cell.
    pub average_density: A,
    /// One value per material in each cell.
    pub pressure: A,
    /// One value per material in each cell.
    pub neighbour_density: A,
}

impl Results<DeviceArray<f64>> {
    /// Borrows the arrays as the outputs of [`Plan::all`](super::Plan::all).
    pub fn view_mut(&mut self) -> Results<ViewMut<'_, f64>> {
        Results {
            average_density: self.average_density.view_mut(),
            pressure: self.pressure.view_mut(),
            neighbour_density: self.neighbour_density.view_mut(),
        }
    }

    /// Waits for enqueued work and moves the arrays to the host, in packed order.
    pub fn into_host(self) -> Result<Results> {
        Ok(Results {
            average_density: self.average_density.into_vec()?,
            pressure: self.pressure.into_vec()?,
            neighbour_density: self.neighbour_density.into_vec()?,
        })
    }
}

/// The arrays of one run. Those that the operation does not use are `None`.
pub(super) struct RunArgs<'a> {
    pub density: View<'a, f64>,
    pub temperature: Option<View<'a, f64>>,
    pub results: Results<Option<ViewMut<'a, f64>>>,
}
