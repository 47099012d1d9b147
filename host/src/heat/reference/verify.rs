//! Checks a solution against the reference.

use super::Network;
use crate::{
    heat::{self, HeatFlow, Options, Problem, Side, Solution},
    memory,
};

/// Elimination takes nodes × bandwidth² operations; this many are a second or two.
const MAX_ELIMINATION_OPERATIONS: f64 = 5e9;
/// The memory of a [`Network`] and its assembly.
const NETWORK_BYTES_PER_NODE: u128 = 160;

/// What [`verify_solution`] measured.
#[derive(Clone, Copy, Debug)]
pub struct Verification {
    /// The most that the solver promises the field to be wrong by.
    pub allowed_error: f64,
    /// The largest difference from the exact field, if that was computed. The flows were then compared too.
    pub field_error: Option<f64>,
}

/// Why a solution failed verification.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Mismatch {
    #[error("verification failed: the reference gives a residual of {expected:e}, not {actual:e}")]
    Residual { expected: f64, actual: f64 },
    #[error("verification failed: the heat flows leave an imbalance of {imbalance:e}, past {allowed:e}")]
    Imbalance { imbalance: f64, allowed: f64 },
    #[error("verification failed: the field is {error:e} from the exact one, past {allowed:e}")]
    Field { error: f64, allowed: f64 },
    #[error("verification failed: the heat from {boundary} is {actual:e}, and the reference gives {expected:e}")]
    Flow { boundary: String, expected: f64, actual: f64 },
    /// The reference could not be computed.
    #[error(transparent)]
    Reference(#[from] heat::Error),
}

/// Checks the residual and the heat balance of a `solution` that was solved with `options`. If `eliminate`, and the
/// grid is small enough, it also compares each flow, and the field unless a tolerance was set, with the exact ones.
pub fn verify_solution(
    problem: &Problem,
    solution: &Solution,
    options: &Options,
    eliminate: bool,
) -> Result<Verification, Mismatch> {
    let (Solution { temperature, report, heat }, bandwidth) = (solution, problem.nodes[0].min(problem.nodes[1]));
    let eliminate = eliminate && temperature.len() as f64 * (bandwidth as f64).powi(2) <= MAX_ELIMINATION_OPERATIONS;
    let bytes_per_node = NETWORK_BYTES_PER_NODE + if eliminate { 8 * (bandwidth as u128 + 8) } else { 0 };
    memory::check_available_memory(temperature.len() as u128 * bytes_per_node).map_err(heat::Error::from)?;
    let network = Network::new(problem)?;

    let residual = network.relative_residual(temperature);
    // A residual of 1e-13 is rounding, which the order of a sum changes.
    if exceeds(residual - report.residual, 0.5 * report.residual + 1e-13) {
        return Err(Mismatch::Residual { expected: residual, actual: report.residual });
    }
    // Where all flows cancel, what remains is the rounding of their terms.
    // With flux on every wall, the problem itself may be out of balance by 1e-8.
    let cancellation = if report.zero_mean { 1e-8 } else { 1e-13 };
    let allowed = 1e-6 * heat.largest() + cancellation * network.compute_gross_flow(temperature);
    if exceeds(heat.imbalance(), allowed) {
        return Err(Mismatch::Imbalance { imbalance: heat.imbalance(), allowed });
    }

    let magnitude = report.max.max(-report.min);
    let f32_rounding = if options.round_to_f32 { f64::from(f32::EPSILON) * magnitude } else { 0.0 };
    let allowed_error = (1e-6 * (report.max - report.min)).max(1e-12 * magnitude) + f32_rounding;
    if !eliminate {
        return Ok(Verification { allowed_error, field_error: None });
    }
    let (exact_field, exact_heat) = network.solve_with_flows();
    let allowed = allowed + 1e-13 * network.compute_gross_flow(&exact_field);
    for ((boundary, actual), (_, expected)) in list_flows(heat).zip(list_flows(&exact_heat)) {
        if exceeds(actual - expected, allowed) {
            return Err(Mismatch::Flow { boundary, expected, actual });
        }
    }
    let errors = exact_field.iter().zip(temperature).map(|(expected, actual)| (expected - actual).abs());
    let error = errors.max_by(f64::total_cmp).unwrap_or(0.0);
    if options.tolerance.is_none() && exceeds(error, allowed_error) {
        return Err(Mismatch::Field { error, allowed: allowed_error });
    }
    Ok(Verification { allowed_error, field_error: Some(error) })
}

/// Returns true if `difference` is NaN or larger in magnitude than `limit`.
fn exceeds(difference: f64, limit: f64) -> bool {
    difference.is_nan() || difference.abs() > limit
}

fn list_flows(heat: &HeatFlow) -> impl Iterator<Item = (String, f64)> {
    let walls = Side::ALL.into_iter().map(|side| format!("the {side} wall")).zip(heat.walls);
    let regions = (1..).zip(&heat.regions).filter_map(|(number, flow)| Some((format!("region {number}"), (*flow)?)));
    walls.chain(regions).chain([("the source".to_owned(), heat.source)])
}
