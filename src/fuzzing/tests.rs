use super::complexity::{assert_linear, stretch};
use super::*;

#[test]
fn every_target_accepts_its_seeds() {
    let targets: [(_, FuzzTarget); _] = [
        ("replies", replies),
        ("calls", calls),
        ("requirements", requirements),
        ("crews", crews),
        ("records", records),
        ("models", models),
    ];
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/seeds");
    for (name, target) in targets {
        for seed in fs::read_dir(seeds.join(name)).unwrap() {
            fuzz(target, &fs::read(seed.unwrap().path()).unwrap());
        }
    }
}

#[test]
#[should_panic = "grows faster"]
fn quadratic_work_is_a_finding() {
    assert_eq!(stretch("a«bc»d«e»", 6), "abcbcbcdeee");
    let quadratic = |input: &[u8]| {
        let steps = (0..input.len().pow(2) >> 10).map(std::hint::black_box);
        assert!(steps.max().is_some());
    };
    assert_linear(quadratic, "«a»");
}

#[test]
fn long_replies_take_linear_time() {
    for reply in ["«Makefile-»\n```\n", "«```\n'''\n»", "«{a»", "«(*»", "«1 »«2 »"] {
        assert_linear(replies, reply);
    }
    for reply in ["«{\"a\": \"\"\"»", "«```python\n'''\n```\n»", "«<function=run>\n»"] {
        assert_linear(calls, reply);
    }
}

#[test]
fn long_requirements_take_linear_time() {
    for requirement in [
        "f(«1,»1) is 1",
        "«a.md,»",
        "«`./a` prints ```\na»",
        "def f(x)«\nInput: 1 Output: 1»",
        "«f(\"f('»",
        "```python\n«def f():\n    \"\"\"A.\"\"\"\n»```",
    ] {
        assert_linear(requirements, requirement);
    }
}

#[test]
fn a_record_with_impossible_numbers_or_paths_is_read_without_a_panic() {
    let most = u64::MAX.to_string();
    for (seed, sound, damaged) in [
        ("build", r#""column":1"#, "0"),
        ("build", r#""column":1"#, &most),
        ("build", r#""line":1"#, &most),
        ("build", r#""prompt_tokens":9"#, &most),
        ("build", r#""entry":"a.py""#, r#""\u0000""#),
        ("build", r#""drafts":{"a.py":"x = 1\n"}"#, "{}"),
        ("change", r#""end":1"#, "9"),
        ("change", r#""start":0"#, "2"),
        ("change", r#""originals":{"a.py":"x = 1\n"}"#, "{}"),
    ] {
        let seed = format!("{}/tests/seeds/records/{seed}.txt", env!("CARGO_MANIFEST_DIR"));
        let (seed, (key, _)) = (fs::read_to_string(seed).unwrap(), sound.split_once(':').unwrap());
        assert!(seed.contains(sound));
        records(seed.replace(sound, &format!("{key}:{damaged}")).as_bytes());
    }
}
