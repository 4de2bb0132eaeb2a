//! The small steps between products, in plain loops that the compiler vectorises.

use super::isa::{Floats, InstructionSet, Isa, Kernel, LANES};
use super::share::share_rows;

/// Scales each row of `values` to a root mean square of one, then by `weights`.
pub fn rms_norm(values: &[f32], weights: &[f32], epsilon: f32) -> Vec<f32> {
    let mut output = vec![0.0; values.len()];
    share_rows(&mut output, weights.len(), |token, output| {
        let row = &values[token * weights.len()..][..weights.len()];
        let mut squares = [0.0; LANES];
        for part in row.chunks(LANES) {
            for (square, value) in squares.iter_mut().zip(part) {
                *square += value * value;
            }
        }
        let factor = (sum(&squares) / row.len() as f32 + epsilon).sqrt().recip();
        for ((output, value), weight) in output.iter_mut().zip(row).zip(weights) {
            *output = value * factor * weight;
        }
    });
    output
}

/// `silu(gates) * values`, on rows of `width`.
pub fn swiglu(set: InstructionSet, gates: &[f32], values: &[f32], width: usize) -> Vec<f32> {
    struct Row<'a>(&'a mut [f32], &'a [f32], &'a [f32]);

    impl Kernel for Row<'_> {
        #[inline(always)]
        fn run<I: Isa>(self, _: I) {
            for ((output, gate), value) in self.0.iter_mut().zip(self.1).zip(self.2) {
                *output = gate / (1.0 + exp(-gate)) * value;
            }
        }
    }

    let mut output = vec![0.0; values.len()];
    share_rows(&mut output, width, |token, output| {
        set.run(Row(output, &gates[token * width..], &values[token * width..]));
    });
    output
}

#[inline(always)]
pub fn sum(lanes: &Floats) -> f32 {
    lanes.iter().sum()
}

/// `e^x` to a few parts in ten million, without a call or a branch. It is exactly one at zero
/// and exactly zero far below, which attention relies on.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest integer, plus the exponent's bias, in a float's low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // Lower results would lead to subnormal products, which are very slow.
    const LOWEST: f32 = -60.0;
    const LN_2: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];

    let bounded = x.clamp(LOWEST, 88.0);
    let rounded = bounded.mul_add(std::f32::consts::LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = twos.mul_add(-LN_2[1], twos.mul_add(-LN_2[0], bounded));
    let mut series = 1.0_f32 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series.mul_add(rest, coefficient);
    }
    if x < LOWEST { 0.0 } else { series * f32::from_bits(rounded.to_bits() << 23) }
}
