//! The small steps between products.

use super::isa::{Floats, InstructionSet, Isa, Kernel, LANES};
use super::work_stealing::make_rows;

/// Scales each row of `values` to a root mean square of one, then by `weights`.
pub fn rms_norm(values: &[f32], weights: &[f32], epsilon: f32) -> Vec<f32> {
    make_rows(values.len() / weights.len(), weights.len(), |token, output| {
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
    })
}

/// Adds to each row of `values` the same row of `others`, or its only row.
pub fn add(values: &[f32], others: &[f32], width: usize) -> Vec<f32> {
    make_rows(values.len() / width, width, |token, output| {
        let pairs = values[token * width..].iter().zip(&others[token * width % others.len()..]);
        for (output, (value, other)) in output.iter_mut().zip(pairs) {
            *output = value + other;
        }
    })
}

/// `silu(gates) * values`, on rows of `width`, which is a multiple of [`LANES`].
pub fn swiglu(set: InstructionSet, gates: &[f32], values: &[f32], width: usize) -> Vec<f32> {
    struct Row<'a>(&'a mut [Floats], &'a [Floats], &'a [Floats]);

    impl Kernel for Row<'_> {
        #[inline(always)]
        fn run<I: Isa>(self, isa: I) {
            for ((output, gate), value) in self.0.iter_mut().zip(self.1).zip(self.2) {
                let gate = isa.load(gate);
                let divisor = isa.add(isa.splat(1.0), exp(isa, isa.mul(gate, isa.splat(-1.0))));
                isa.store(isa.mul(isa.div(gate, divisor), isa.load(value)), output);
            }
        }
    }

    make_rows(values.len() / width, width, |token, output| {
        let [gates, values] = [gates, values].map(|all| all[token * width..].as_chunks().0);
        set.run(Row(output.as_chunks_mut().0, gates, values));
    })
}

#[inline(always)]
pub fn sum(lanes: &Floats) -> f32 {
    lanes.iter().sum()
}

/// `e^x` to a few parts in ten million. It is exactly one at zero and exactly zero from -88 down,
/// which attention relies on.
#[inline(always)]
pub fn exp<I: Isa>(isa: I, x: I::Float) -> I::Float {
    // Adding this leaves the nearest integer, plus the exponent's bias, in a float's low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const LN_2_IN_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];

    let mut rest = isa.min(isa.splat(88.0), isa.max(isa.splat(-88.0), x));
    let rounded = isa.mul_add(rest, isa.splat(std::f32::consts::LOG2_E), isa.splat(ROUNDER));
    let twos = isa.add(rounded, isa.splat(-ROUNDER));
    for part in LN_2_IN_PARTS {
        rest = isa.mul_add(twos, isa.splat(-part), rest);
    }
    let mut series = isa.splat(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = isa.mul_add(series, rest, isa.splat(coefficient));
    }
    isa.mul(series, isa.low_bits_to_exponent(rounded))
}
