use serde_json::json;

use super::*;

fn report() -> ReviewReport {
    let finding = Finding {
        severity: Severity::Medium,
        category: Category::Style,
        message: "`a[0]` hides <img> and ![x](y) in {0}".into(),
        proof: Some(Proof { input: "f('```')".into(), result: "It prints \x1b[1m.".into() }),
        ..Finding::at("my `a`#.py", 2, "  print('\x1b[2J')", FoundBy::Model)
    };
    let findings = vec![finding.with_fix("print('é')")];
    ReviewReport { findings, reviewed: vec!["a".into()], ..ReviewReport::default() }
}

#[test]
fn the_terminal_shows_the_line_the_proof_and_the_fix_as_text() {
    let text = report().text();
    for wanted in [
        "medium[style]: `a[0]` hides <img> and ![x](y) in {0}\n --> my `a`#.py:3:3\n",
        "3 |   print('\\u{1b}[2J')\n",
        "= reproduced: f('```')\n",
        "It prints \\u{1b}[1m.",
        "3 +   print('é')\n",
        "1 finding in 1 file.\n",
    ] {
        assert!(console::strip_ansi_codes(&text).contains(wanted), "{wanted}\n{text}");
    }
}

#[test]
fn markup_stays_text_in_markdown() {
    let markdown = r"# Review

1 finding in 1 file.

## `` my `a`#.py:3 ``: medium (style)

    print('\u{1b}[2J')

**Problem:** `a[0]` hides \<img\> and !\[x\](y) in {0}

**Reproduced:**

````text
f('```')
It prints \u{1b}[1m.
````

**Fix:** Replace the line with `print('é')`.
";
    assert_eq!(report().markdown(), markdown);
}

#[test]
fn sarif_has_the_place_and_the_fix_and_no_placeholder_or_link() {
    let result = &report().sarif()["runs"][0]["results"][0];
    assert_eq!((&result["ruleId"], &result["level"]), (&json!("style"), &json!("warning")));
    let message = result["message"]["text"].as_str().unwrap();
    assert!(message.starts_with("`a[0]` hides <img> and ![x] (y) in {{0}}\nReproduced: "));
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "my%20%60a%60%23.py");
    let edit = &result["fixes"][0]["artifactChanges"][0]["replacements"][0];
    let place = ["startLine", "startColumn", "endColumn"].map(|key| &edit["deletedRegion"][key]);
    assert_eq!(
        (place, &edit["insertedContent"]["text"]),
        ([&json!(3), &json!(3), &json!(16)], &json!("print('é')"))
    );
}

#[test]
fn sarif_has_what_github_requires() {
    let run = &report().sarif()["runs"][0];
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    let rule = rules.iter().find(|rule| rule["id"] == run["results"][0]["ruleId"]).unwrap();
    for key in ["shortDescription", "fullDescription", "help"] {
        assert!(rule[key]["text"].as_str().is_some_and(|text| !text.is_empty()), "{key}");
    }
    assert_eq!(run["results"][0]["locations"][0]["physicalLocation"]["region"]["endLine"], 3);
}

#[test]
fn sarif_offers_no_edit_of_a_line_whose_secret_is_masked() {
    let finding =
        Finding::at("a.py", 0, "key = '********'", FoundBy::Model).with_fix("key = get()");
    let sarif = ReviewReport { findings: vec![finding], ..ReviewReport::default() }.sarif();
    let result = sarif["runs"][0]["results"][0].as_object().unwrap();
    assert!(!result.contains_key("fixes") && result["message"].to_string().contains("get()"));
}

#[test]
fn a_finding_that_an_earlier_release_kept_still_opens() {
    let kept = json!({"path": "a.py", "line": 4, "quote": "x", "severity": "low", "category": "bug",
                      "message": "M.", "suggestion": "S."});
    let finding: Finding = serde_json::from_value(kept).unwrap();
    assert_eq!((finding.line, finding.severity, &*finding.suggestion), (4, Severity::Low, "S."));
}
