//! Each built-in crew but those of `build` and `change`, from start to end.

use serde_json::json;

use super::*;
use crate::tools::web::tests::{Mock, reply};

const ADD: &str = "def add(a, b):\n    return a + b\n";

/// One version a round keeps the script short.
fn fixture(crew: &str, goal: &str) -> Fixture {
    let mut fixture = Fixture::of_crew(crew, goal);
    fixture.spec.effort = Effort::Quick;
    fixture
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        rest =
            rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place:\n{text}")).1;
    }
}

#[test]
fn the_guide_explains_pauses_and_checks_each_step() {
    let mut fixture = fixture("guide", "A function where `add(1, 2)` returns 3")
        .text_options([UserAnswer::Yes, UserAnswer::No]);
    let steps = "Step 1: Add add\nWhy: It is the core.\n\nStep 2: Add a call\nWhy: To see it.";
    let outcome = fixture.expect(
        &mut ScriptedModel::new([steps, &file(ADD), "The return line."]),
        Verdict::Unverified,
    );
    assert!(outcome.reason.unwrap().starts_with("you stopped it"));
    assert_holds(
        &fixture.results(),
        &["1. Add add: It is the core.", "2. Add a call", "## Step 1: Add", "def add"],
    );

    let (crashing, working) =
        (format!("{ADD}print(add(20, '22'))\n"), format!("{ADD}print(add(20, 22))\n"));
    let mut model = ScriptedModel::new([&file(&crashing), &file(&working), "The call."]);
    fixture.expect(&mut model, Verdict::Passed);
    assert_holds(&told(&model, 0), &[ADD]);
    assert_holds(&told(&model, 1), &["TypeError"]);
    assert_eq!(fixture.read("main.py"), working);
    let parts = [
        "## Step 1",
        "What to look at: The return line.",
        "## Step 2",
        "+print(add(",
        "examples (1 passed)",
        "42",
        "The call.",
    ];
    assert_holds(&fixture.read("GUIDE.md"), &parts);
}

#[test]
fn the_tester_gets_to_green_without_breaking_the_front_end() {
    let mut fixture = fixture("engineering", "Add numbers");
    fixture.spec.repairs = Some(4);
    fixture.spec.effort = Effort::Normal;
    let faulty = "ZERO = 0\ndef add(a, b):\n    return a - b\n";
    let mended = faulty.replace('-', "+");
    let tests = "class T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n";
    let page = |html| file(&format!("    return f'{html}{{ZERO}}'\n"));
    let mut replies = vec!["- add(a, b)".into(), file(faulty), page("<p>")];
    replies.extend([page("<p>"), page("<form>"), page("<p>"), page("<p>"), file(tests)]);
    replies.extend([file(tests), file(tests), file("pass\n"), file(tests)]);
    // All pass the tests, and all but one take from the front end what it needs.
    replies.extend([file(ADD), file(&format!("# Adds.\n{ADD}")), file(&mended), file(ADD)]);
    let mut model = ScriptedModel::new(replies);
    let outcome = fixture.expect(&mut model, Verdict::Passed);
    assert_eq!(outcome.files, ["app.py", "backend.py", "design.md", "test_backend.py"]);
    assert_eq!((fixture.read("backend.py"), model.remaining()), (mended, 0));
    assert!(
        fixture.read("app.py").contains("<form>")
            && fixture.read("test_backend.py").ends_with(tests)
    );
}

#[test]
fn research_revises_a_document_or_code_and_says_what_changed() {
    let questions = "Step 1: What is it?\nWhy: To begin.\n\nStep 2: Who needs it?\nWhy: To end.";
    let project_fs =
        Mock::new(|_| reply(200, ("content-type", "text/html"), "<p>Bees have five eyes."));
    let mut fixture = fixture("research", "A report on bees");
    fixture.capabilities.web.allowed.push(project_fs.url.parse().unwrap());
    let fetch = calling("web_fetch", &format!(r#""url": "{}""#, project_fs.url));
    let mut model = ScriptedModel::new([
        questions,
        &fetch,
        "- Five eyes.",
        "Bees see.",
        "- Say how.",
        "Bees have five eyes.",
    ]);
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 2).contains("Bees have five eyes."));
    assert_eq!(fixture.read("report.md"), "Bees have five eyes.\n");
    assert_holds(
        &fixture.read("REVISION.md"),
        &["- Say how.", "-Bees see.\n+Bees have five eyes."],
    );

    let mut fixture = self::fixture("research", "Write a function so that `add(1, 2)` returns 3");
    fixture.spec.repairs = Some(0);
    let replies = [questions, "- Use +.", &file(ADD), "- Use -.", &file(&ADD.replace('+', "-"))];
    fixture.expect(&mut ScriptedModel::new(replies), Verdict::Failed);
    assert_eq!(fixture.read("main.py"), ADD);
    assert!(fixture.read("REVISION.md").contains("Nothing changed."));
}

#[test]
fn safety_gives_three_reports_and_blocks_on_any() {
    let tests = format!("{IMPORTS}{TESTS}");
    let run = |extra: (&str, &str), replies: &[&str], verdict| {
        let mut fixture =
            fixture("safety", "").among(&[("calc.py", ADD), ("test_calc.py", &tests), extra]);
        let outcome = fixture.expect(&mut ScriptedModel::new(replies.to_vec()), verdict);
        assert_holds(
            &fixture.results(),
            &["# QA run", "# Security review", "A10", "# Deploy check"],
        );
        assert!(
            fixture.questions().is_empty()
                && outcome.files.is_empty()
                && !fixture.results().contains("hunter2")
        );
        fixture.results()
    };
    let clean = ["No problems found."];
    run(("requirements.txt", "flask\n"), &clean, Verdict::Passed);
    assert_holds(
        &run(("calc.py", &ADD.replace('+', "-")), &clean, Verdict::Failed),
        &["Verdict: failed", "-1 != 5"],
    );
    let secret = run((".env", "PASSWORD=hunter2hunter2\n"), &clean, Verdict::Failed);
    assert_holds(&secret, &["A07", ".env:1", "A08", "Secret files", ".env:1", "Debugging"]);

    let code =
        format!("{ADD}def find(db, name):\n    db.execute(f\"SELECT {{name}}\")\n    open(name)\n");
    let finding = "Code: `open(name)`\nProblem: Any path can be read.\nCategory: security\nSeverity: medium\nFix: `open(safe(name))`";
    let results =
        run(("calc.py", &code), &[finding, "B", "A", "A01 Broken Access Control"], Verdict::Failed);
    assert_holds(
        &results,
        &["A01", "calc.py:5", "A02", "Nothing found", "A03", "calc.py:4", "A04"],
    );
}

#[test]
fn ops_documents_keeps_notes_and_counts_from_the_record() {
    let mut fixture = fixture("ops", "")
        .among(&[("calc.py", ADD)])
        .with_memory()
        .text_options([UserAnswer::Yes, UserAnswer::Always]);
    let mut model =
        ScriptedModel::new(["# Purpose\nAdds.", "Facts:\n1. It adds.\n2. It has no tests."]);
    let usage = fixture.expect(&mut model, Verdict::Done).usage;
    assert!(
        told(&model, 0).contains(ADD) && fixture.read("DOCUMENTATION.md") == "# Purpose\nAdds.\n"
    );
    let notes = fixture.capabilities.memory.as_ref().unwrap().all().unwrap();
    assert_eq!(
        notes.iter().map(|it| &it.text).collect::<Vec<_>>(),
        ["It adds.", "It has no tests."]
    );
    let total =
        format!("| all |  | 0.0 | {} | 0 | {} |", usage.prompt_tokens, usage.generated_tokens);
    assert_holds(
        &fixture.results(),
        &["# Telemetry", "| documentation | done |", "| notes |", &total],
    );
}

#[test]
fn react_components_are_parsed_and_repaired() {
    let mut fixture = fixture("react", "A counter");
    let count = "{ n }) {\n  return <p>{n}</p>;\n}\n";
    let app = " Count from './Count';\nexport default () => <Count n={1} />;\n";
    let mut replies = vec![
        "Step 1: Count\nFile: src/Count.jsx\nWhy: Shows n.".into(),
        file(&count.replace("</p>", "")),
        file(count),
    ];
    replies.extend([file(&app.replace("./", "./parts/")), file(app)]);
    replies.extend(["No problems found."; 4].map(String::from));
    let mut model = ScriptedModel::new(replies);
    let outcome = fixture.expect(&mut model, Verdict::Done);
    assert!(
        told(&model, 2).contains("does not parse")
            && told(&model, 4).contains("no ./parts/Count to import")
    );
    assert!(
        fixture.read("src/Count.jsx").ends_with(&format!("function Count({count}"))
            && fixture.read("src/App.jsx").ends_with(app)
    );
    assert!(
        outcome.checks.len() == 2 && fixture.read("REVIEW.md").contains("No findings in 4 files")
    );
}

#[test]
fn the_plc_review_says_that_it_is_no_certification() {
    let mut fixture = fixture("plc", "A pump");
    let program =
        "  start : BOOL;\nEND_VAR\nVAR_OUTPUT pump : BOOL; END_VAR\npump := start;\nEND_PROGRAM\n";
    let mut model = ScriptedModel::new([
        "- start",
        &file(&program.replace("pump :=", "motor :=")),
        &file(program),
        "- No stop.",
    ]);
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 2).contains("motor is assigned") && told(&model, 3).contains(program));
    assert_holds(&fixture.read("program.st"), &["not certified", program]);
    assert_holds(&fixture.read("SAFETY_REVIEW.md"), &["This is no certification", "- No stop."]);
}

#[test]
fn vision_pages_through_the_service_and_holds_the_model_to_its_figures() {
    let service = Mock::new(|request| {
        let offset: usize = request.url().rsplit('=').next().unwrap().parse().unwrap();
        // Two more arrive after the first page, and push two of it onto the second.
        let inspection = |n: usize| {
            let (task, result) = [
                ("defect_detection", "fail"),
                ("nameplate_ocr", "PASS"),
                ("defect_detection", "PASS"),
                ("defect_detection", "Hmm"),
                ("defect_detection", "PASS"),
            ][n % 5];
            let findings = if n % 5 < 2 {
                json!([{"label": "Scratch", "severity": "high", "bbox": null}])
            } else {
                json!([])
            };
            json!({"job_id": format!("{n:08x}"), "task_type": task, "pass_fail": result, "confidence": 0.5, "latency_ms": n, "findings": findings})
        };
        let page: Vec<_> = (offset.saturating_sub(2)..250).take(200).map(inspection).collect();
        reply(200, ("content-type", "application/json"), &json!(page).to_string())
    });
    let mut fixture = fixture("vision", "");
    fixture.spec.inputs.extend([
        ("url".into(), service.url.clone()),
        ("since".into(), "2026-03-01T08:00:00+02:00".into()),
    ]);
    assert!(
        format!("{:#}", fixture.try_run(&mut ScriptedModel::new([""; 0])).unwrap_err())
            .contains("not allowed")
    );

    fixture.capabilities.web.allowed.push(service.url.parse().unwrap());
    let mut model = ScriptedModel::new([
        "- 60% pass.",
        "About 85% pass.",
        "Of 250, 50 fail.",
        "There are none.",
    ]);
    fixture.expect(&mut model, Verdict::Done);
    assert!(told(&model, 2).contains("not in the data: 85"));
    let parts = [
        "| all | 250 | 150 | 50 | 0 | 50 | 60.0% |",
        "| nameplate_ocr | 50 |",
        "Defects found: 50",
        "scratch 50",
        "Of 250, 50 fail.",
    ];
    assert_holds(&fixture.read("INSPECTION_REPORT.md"), &parts);
    assert_eq!(
        service.asked.lock().unwrap()[1],
        "/inspections?since=2026-03-01T06%3A00%3A00&limit=200&offset=200"
    );
}
