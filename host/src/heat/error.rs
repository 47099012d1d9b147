//! The errors of validation and of a solve.

use super::{Report, Side};
use std::fmt;

/// The input field that is invalid. Keys are named as in a problem file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// [`Problem::nodes`](super::Problem::nodes)
    Nodes,
    /// [`Problem::size`](super::Problem::size)
    Size,
    /// [`Problem::conductivity`](super::Problem::conductivity)
    Conductivity,
    /// [`Problem::source`](super::Problem::source), or the source given to a solve.
    Source,
    /// A wall, and its key: `temperature`, `flux`, `h` or `ambient`.
    Wall(Side, &'static str),
    /// An index into [`Problem::regions`](super::Problem::regions), and the region's key: `circle`, `rectangle`,
    /// `mask`, `temperature`, `conductivity` or `source`. The message counts regions from 1.
    Region(usize, &'static str),
    /// The field that a solve starts from.
    Start,
    /// [`Options::tolerance`](super::Options::tolerance)
    Tolerance,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodes => f.write_str("`nodes`"),
            Self::Size => f.write_str("`size`"),
            Self::Conductivity => f.write_str("`conductivity`"),
            Self::Source => f.write_str("`source`"),
            Self::Wall(side, key) => write!(f, "`{key}` of the {side} wall"),
            Self::Region(index, key) => write!(f, "`{key}` of region {}", index + 1),
            Self::Start => f.write_str("the initial field"),
            Self::Tolerance => f.write_str("the tolerance"),
        }
    }
}

/// Why a heat problem was rejected or not solved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value is invalid, or exceeds a stated limit.
    #[error("{place} {reason}")]
    Invalid {
        /// The input field.
        place: Place,
        /// The rest of the sentence, such as `must be positive, but is -1`.
        reason: String,
    },
    /// No temperature is fixed and no wall convects, and the heat that enters does not sum to zero.
    #[error(
        "there is no steady state: every wall has a given flux or is insulated, and the source and the fluxes leave an \
         imbalance of {net:.6e} (of {gross:.6e} in all). Balance them, hold a wall or region at a temperature, or let a \
         wall convect"
    )]
    Unbalanced {
        /// The heat that enters minus the heat that leaves.
        net: f64,
        /// The sum of their magnitudes.
        gross: f64,
    },
    /// Rounding prevents further convergence. The report describes the field that is left.
    #[error(
        "the solve stalled at a relative residual of {:.2e} after {} iterations: rounding allows no less. Ask for a \
         larger tolerance, or for none, which stops on the error instead",
        .0.residual, .0.iterations
    )]
    Stalled(Report),
    /// The iteration limit was reached. The report describes the field that is left.
    #[error(
        "the solve had not converged at its limit of {} iterations, with a relative residual of {:.2e}. Allow more",
        .0.iterations, .0.residual
    )]
    TooFewIterations(Report),
    /// The field is solved, but rounding keeps its heat flows from the accuracy that is promised.
    #[error(
        "the heat flows are uncertain by {error_bound:.1e}, where the largest is {largest_flow:.1e}. Reduce the ratio of \
         the conductivities"
    )]
    InaccurateFlows {
        /// A bound on the error of each flow.
        error_bound: f64,
        /// The largest magnitude of any flow.
        largest_flow: f64,
    },
    /// The arithmetic overflowed or underflowed.
    #[error(
        "the temperatures or heat flows are too large or too small to compute with. Choose units that bring them nearer 1"
    )]
    OutOfRange,
    /// The device failed, or was given the wrong arrays.
    #[error(transparent)]
    Device(#[from] crate::Error),
}

impl Place {
    pub(super) fn reject<T>(self, reason: impl Into<String>) -> Result<T, Error> {
        Err(Error::Invalid { place: self, reason: reason.into() })
    }
}
