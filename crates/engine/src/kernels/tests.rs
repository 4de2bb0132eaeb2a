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

fn packed(
    set: InstructionSet,
    dtype: GgmlDType,
    bytes: &[u8],
    rows: usize,
    columns: usize,
) -> QuantisedMatrix {
    let read = |offset: usize, buffer: &mut [u8]| {
        buffer.copy_from_slice(&bytes[offset..][..buffer.len()]);
        Ok(())
    };
    UnpackedMatrix { dtype, rows, columns, read: &read }
        .pack(set, &mut Arena::default())
        .unwrap()
        .unwrap()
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
    let mut first = None;
    for set in InstructionSet::available() {
        let product = multiply(&[&packed(set, dtype, bytes, rows, columns)], values);
        let what = format!("{dtype:?} {rows}x{columns} on {}", set.name());
        assert_close(&product, &expected, tolerance, &what);
        assert!(*first.get_or_insert_with(|| product.clone()) == product, "{what}");
    }
}

#[test]
fn products_are_exact_for_inputs_that_bytes_can_hold() {
    let mut rng = StdRng::seed_from_u64(1);
    for dtype in TYPES {
        for (rows, columns, tokens) in [(1, 256, 1), (16, 512, 8), (37, 768, 11), (40, 512, 35)] {
            let bytes = blocks(dtype, rows * columns, || rng.random());
            let mut values: Vec<f32> =
                (0..tokens * columns).map(|_| rng.random_range(-25_i8..=25).into()).collect();
            let largest = if matches!(dtype, Q4K | Q5K) { 120.0 } else { 127.0 };
            values.iter_mut().step_by(32).for_each(|value| *value = largest);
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
    // Each pattern of signs in a word, in one word of a group up to all eight.
    let signs = |pattern: usize, at: usize| (pattern / 3_usize.pow(at as u32 % 4) % 3) as f32 - 1.0;
    let token = |(pattern, words): (usize, usize)| {
        (0..256).map(move |at| if at % 32 < 4 * words { signs(pattern, at) } else { 0.0 })
    };
    let cases = (0..81).flat_map(|pattern| [1, 2, 4, 8].map(|words| (pattern, words)));
    let values: Vec<_> = cases.flat_map(token).collect();
    for dtype in TYPES {
        let rows =
            [[0x00; 4], [0x7f; 4], [0x80; 4], [0xff; 4], [0, 0, 0xff, 0xff], [0xff, 0xff, 0, 0]];
        let row = |word: [u8; 4]| {
            let mut bytes = word.into_iter().cycle();
            blocks(dtype, 256, || bytes.next().unwrap())
        };
        check_product(dtype, &rows.map(row).concat().repeat(3), 256, &values, 0.015);
    }
}

#[test]
fn a_product_is_the_same_in_any_batch_and_beside_any_other() {
    let (mut rng, columns) = (StdRng::seed_from_u64(4), 512);
    let values = noise(5, 65 * columns);
    let shapes = TYPES.into_iter().flat_map(|dtype| [(dtype, 19), (dtype, 3)]);
    let weights: Vec<_> = shapes
        .map(|(dtype, rows)| (dtype, rows, blocks(dtype, rows * columns, || rng.random())))
        .collect();
    for set in InstructionSet::available() {
        let matrices: Vec<_> = weights
            .iter()
            .map(|(dtype, rows, bytes)| packed(set, *dtype, bytes, *rows, columns))
            .collect();
        let alone = |matrix| values.chunks(columns).flat_map(|x| multiply(&[matrix], x)).collect();
        let alone: Vec<Vec<_>> = matrices.iter().map(alone).collect();
        for tokens in (1..=9).chain([17, 65]) {
            let together =
                multiply(&matrices.iter().collect::<Vec<_>>(), &values[..tokens * columns]);
            let expected = alone.iter().flat_map(|all| &all[..all.len() / 65 * tokens]);
            assert!(together.iter().eq(expected), "{tokens} on {}", set.name());
        }
    }
}

fn plain_attention(heads: HeadConfig, queries: &[f32], keys: &[f32], values: &[f32]) -> Vec<f64> {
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
        let heads = HeadConfig { query, key_value, size };
        let (width, narrow) = (query * size, key_value * size);
        let queries = noise(6, tokens * width);
        let (keys, values) = (noise(7, tokens * narrow), noise(8, tokens * narrow));
        let expected = plain_attention(heads, &queries, &keys, &values);
        let mut first_result = None;
        for set in InstructionSet::available() {
            for batch in [1, 5, tokens] {
                let mut cache = LayerKvCache::new(heads);
                // What a longer sequence left behind before it was cut back must not matter.
                let stale = vec![f32::INFINITY; (tokens + 9) * narrow];
                cache.write(0, &stale, &stale);
                let mut output = Vec::new();
                for first in (0..tokens).step_by(batch) {
                    let end = tokens.min(first + batch);
                    let part = first * narrow..end * narrow;
                    cache.write(first, &keys[part.clone()], &values[part]);
                    let span = QuerySpan { cache: &cache, positions: first..end };
                    output.extend(attend(set, &[span], &queries[first * width..end * width]));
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
            isa.store(elementwise::exp(isa, isa.load(self.0)), self.0);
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
                    let mut counts = vec![[0; 64]; rows * 3];
                    work_stealing::share_rows(&mut counts, 3, |row, counts| {
                        counts[row % 3][0] += row + 1
                    });
                    let counts = counts.into_iter().map(|[count, ..]| count);
                    assert!(counts.filter(|&count| count > 0).eq(1..=rows));
                }
            });
        }
    });
}

#[test]
#[should_panic]
fn a_panic_on_any_thread_reaches_the_caller() {
    work_stealing::share(100, |range| assert!(!range.contains(&99)));
}
