//! Every instruction set that this CPU has, against plain arithmetic and against each other.

use candle_core::quantized::GgmlDType::{Q4_0, Q4K, Q5_0, Q5K, Q6K, Q8_0};
use candle_core::quantized::{GgmlDType, QStorage, QTensor};
use candle_core::{Device, Tensor};
use half::f16;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::isa::{Isa, Kernel, LANES};
use super::*;

const TYPES: [GgmlDType; 6] = [Q4K, Q5K, Q6K, Q4_0, Q5_0, Q8_0];

fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| rng.random_range(-2.0..2.0)).collect()
}

fn assert_close(actual: &[f32], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let largest = expected.iter().fold(0.0_f64, |largest, value| largest.max(value.abs()));
    for (index, (&actual, expected)) in actual.iter().zip(expected).enumerate() {
        let error = (f64::from(actual) - expected).abs();
        assert!(error <= tolerance * largest, "{what}: {actual} for {expected} at {index}");
    }
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

/// Blocks of the bytes that `byte` gives, with sane float scales.
fn blocks(dtype: GgmlDType, weights: usize, mut byte: impl FnMut() -> u8) -> Vec<u8> {
    let scales: &[usize] = match dtype {
        Q4K | Q5K => &[0, 2],
        Q6K => &[208],
        _ => &[0],
    };
    let mut bytes = vec![0; weights / dtype.block_size() * dtype.type_size()];
    for block in bytes.chunks_mut(dtype.type_size()) {
        block.fill_with(&mut byte);
        for &at in scales {
            let scale = f16::from_f32((f32::from(byte()) - 99.5) / 4096.0);
            block[at..at + 2].copy_from_slice(&scale.to_le_bytes());
        }
    }
    bytes
}

fn packed(dtype: GgmlDType, bytes: &[u8], rows: usize, columns: usize) -> Matrix {
    let read = |offset: usize, buffer: &mut [u8]| {
        buffer.copy_from_slice(&bytes[offset..][..buffer.len()]);
        Ok(())
    };
    Matrix::pack(dtype, rows, columns, &read).unwrap().unwrap()
}

/// Checks against candle's reading of the same bytes.
fn check_product(dtype: GgmlDType, bytes: &[u8], columns: usize, values: &[f32], tolerance: f64) {
    let rows = bytes.len() / dtype.type_size() * dtype.block_size() / columns;
    let storage = QStorage::from_data(bytes.into(), &Device::Cpu, dtype).unwrap();
    let weights = QTensor::new(storage, (rows, columns)).unwrap().dequantize(&Device::Cpu);
    let weights = weights.and_then(|weights: Tensor| weights.to_vec2::<f32>()).unwrap();
    let expected: Vec<_> = values
        .chunks(columns)
        .flat_map(|token| weights.iter().map(|row| dot(row, token)))
        .collect();
    let matrix = packed(dtype, bytes, rows, columns);
    for set in InstructionSet::available() {
        let what = format!("{dtype:?} {rows}x{columns} on {}", set.name());
        assert_close(&matrix.multiply(set, values), &expected, tolerance, &what);
    }
}

#[test]
fn products_are_exact_for_inputs_that_bytes_can_hold() {
    let mut rng = StdRng::seed_from_u64(1);
    for dtype in TYPES {
        for (rows, columns, tokens) in [(1, 256, 1), (16, 512, 8), (37, 768, 11)] {
            let bytes = blocks(dtype, rows * columns, || rng.random());
            let mut values: Vec<f32> =
                (0..tokens * columns).map(|_| rng.random_range(-127_i8..=127).into()).collect();
            values.iter_mut().step_by(32).for_each(|value| *value = 127.0);
            check_product(dtype, &bytes, columns, &values, 1e-5);
        }
    }
}

#[test]
fn products_round_other_inputs_only_slightly() {
    let mut rng = StdRng::seed_from_u64(2);
    for dtype in TYPES {
        check_product(
            dtype,
            &blocks(dtype, 20 * 512, || rng.random()),
            512,
            &noise(3, 1536),
            0.015,
        );
    }
}

#[test]
fn extreme_weights_and_inputs_do_not_overflow() {
    let values = [[1.0; 256], [-1.0; 256], [0.0; 256]].concat();
    for dtype in TYPES {
        for byte in [0x00, 0x7f, 0x80, 0xff] {
            check_product(dtype, &blocks(dtype, 256, || byte), 256, &values, 1e-5);
        }
    }
}

#[test]
fn a_product_is_the_same_in_any_batch_on_any_instruction_set() {
    let (rows, columns) = (19, 512);
    let (mut rng, sets) = (StdRng::seed_from_u64(4), InstructionSet::available());
    let values = noise(5, 65 * columns);
    for dtype in TYPES {
        let matrix = packed(dtype, &blocks(dtype, rows * columns, || rng.random()), rows, columns);
        let plain = *sets.last().unwrap();
        let alone: Vec<_> =
            values.chunks(columns).flat_map(|x| matrix.multiply(plain, x)).collect();
        for &set in &sets {
            for tokens in (1..=9).chain([17, 65]) {
                let together = matrix.multiply(set, &values[..tokens * columns]);
                assert_eq!(together, alone[..tokens * rows], "{dtype:?} {tokens} {}", set.name());
            }
        }
    }
}

fn plain_attention(heads: Heads, queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f64> {
    let mut output = Vec::new();
    for (index, query) in queries.chunks(heads.size).enumerate() {
        let (token, head) = (index / heads.query, index % heads.query);
        let head = head / (heads.query / heads.key_value);
        let at = |position: usize| (position * heads.key_value + head) * heads.size;
        let weights: Vec<_> = (0..=token)
            .map(|position| (dot(query, &keys[at(position)..]) / (heads.size as f64).sqrt()).exp())
            .collect();
        let total: f64 = weights.iter().sum();
        output.extend((0..heads.size).map(|dimension| {
            let term = |(position, weight)| weight * f64::from(values[at(position) + dimension]);
            weights.iter().enumerate().map(term).sum::<f64>() / total
        }));
    }
    output
}

#[test]
fn attention_is_right_and_the_same_in_any_batch_on_any_instruction_set() {
    for (query, key_value, size, tokens) in [(7, 1, 32, 70), (2, 2, 64, 131), (4, 2, 48, 9)] {
        let heads = Heads { query, key_value, size };
        let (width, narrow) = (query * size, key_value * size);
        let queries = noise(6, tokens * width);
        let (keys, values) = (noise(7, tokens * narrow), noise(8, tokens * narrow));
        let expected = plain_attention(heads, &queries, &keys, &values);
        let mut first_result = None;
        for set in InstructionSet::available() {
            for batch in [1, 5, tokens] {
                let mut cache = LayerCache::new(heads);
                // What a longer sequence left behind before it was cut back must not matter.
                let stale = vec![f32::INFINITY; (tokens + 9) * narrow];
                cache.write(0, &stale, &stale);
                let mut output = Vec::new();
                for first in (0..tokens).step_by(batch) {
                    let end = tokens.min(first + batch);
                    let part = first * narrow..end * narrow;
                    cache.write(first, &keys[part.clone()], &values[part]);
                    output.extend(cache.attend(set, first, &queries[first * width..end * width]));
                }
                let what = format!("{heads:?} in batches of {batch} on {}", set.name());
                assert_close(&output, &expected, 2e-3, &what);
                assert!(*first_result.get_or_insert_with(|| output.clone()) == output, "{what}");
            }
        }
    }
}

#[test]
fn exp_is_close_and_exact_at_its_ends() {
    struct Exp<'a>(&'a mut [f32; LANES]);

    impl Kernel for Exp<'_> {
        fn run<I: Isa>(self, isa: I) {
            isa.store(pointwise::exp(isa, isa.load(self.0)), self.0);
        }
    }

    for set in InstructionSet::available() {
        let exp = |x| {
            let mut lanes = [x; LANES];
            set.run(Exp(&mut lanes));
            lanes[LANES - 1]
        };
        for x in (-860..880).map(|tenths| tenths as f32 / 10.0) {
            assert_close(&[exp(x)], &[f64::from(x).exp()], 5e-7, set.name());
        }
        assert_eq!([exp(0.0), exp(-88.0), exp(f32::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    }
}

#[test]
fn norm_and_gate_match_their_formulas() {
    let (values, weights) = (noise(9, 3 * 50), noise(10, 50));
    let normed = values.chunks(50).flat_map(|row| {
        let root = (dot(row, row) / 50.0 + 0.25).sqrt();
        row.iter().zip(&weights).map(move |(value, weight)| f64::from(value * weight) / root)
    });
    assert_close(&rms_norm(&values, &weights, 0.25), &normed.collect::<Vec<_>>(), 1e-6, "norm");

    let gates: Vec<_> = noise(11, 144).iter().map(|gate| gate.powi(7)).collect();
    let gated =
        |(&gate, &value): (&f32, &f32)| f64::from(gate * value) / (1.0 + f64::from(-gate).exp());
    let expected: Vec<_> = gates.iter().zip(&values).map(gated).collect();
    for set in InstructionSet::available() {
        assert_close(&swiglu(set, &gates, &values[..144], 48), &expected, 1e-6, set.name());
    }
}

#[test]
fn shared_work_is_done_exactly_once_whoever_else_is_calling() {
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for rows in 0..300 {
                    let mut counts = vec![0; rows * 3];
                    share::share_rows(&mut counts, 3, |row, counts| counts[row % 3] += row + 1);
                    assert!(counts.into_iter().filter(|&count| count > 0).eq(1..=rows));
                }
            });
        }
    });
}

#[test]
#[should_panic]
fn a_panic_on_any_thread_reaches_the_caller() {
    share::share(100, |range| assert!(!range.contains(&99)));
}
