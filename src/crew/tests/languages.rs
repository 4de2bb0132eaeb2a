//! A project in each language, with its real toolchain.

use super::*;

/// `files` are the paths and texts of the sources, and then of the tests. In the first, `+` adds; the
/// tests expect 5 and 7, which are right, and 9, which is not.
#[track_caller]
fn builds(requirement: &str, signature: &str, ending: &str, files: &[(&str, &str)]) {
    let ((tests, expected), sources) = files.split_last().unwrap();
    let entry = |(path, _): &(&str, &str)| {
        format!("File: {path}\nPurpose: Adds.\nSignatures:\n- {signature}\n\n")
    };
    let mut scripted = ScriptedCrew::new(&format!(
        "{}Data flow: In, out.{ending}",
        sources.iter().map(entry).collect::<String>()
    ));
    for (path, text) in files {
        scripted = scripted.says(path, [*text]);
    }
    let (first, code) = sources[0];
    let versions = ["a - b", "a + b", "b + a"].map(|sum| code.replace("a + b", sum));
    scripted = scripted.says(
        first,
        [&versions[..], &versions[1..], &versions[1..], &versions[1..], &versions[1..]].concat(),
    );

    let mut fixture = Fixture::new(requirement);
    let outcome = fixture.expect(&mut scripted, Verdict::Passed);
    assert!(
        expected.contains('9') && !fixture.read(tests).contains('9'),
        "{}",
        fixture.read(tests)
    );
    let shell = |line: &str| {
        assert!(fixture.read("README.md").contains(line), "{line}");
        fixture.shell(line)
    };
    assert_eq!(shell(&outcome.run.unwrap()), "5\n");
    shell(&outcome.test.unwrap());
}

#[test]
fn python() {
    let tests =
        format!("{TESTS}    def test_wrong(self):\n        self.assertEqual(add(4, 4), 9)\n");
    builds(
        "`python calc.py 2 3` prints 5",
        "def add(a, b)",
        "\nPackages: none",
        &[("calc.py", CODE), ("test_calc.py", &tests)],
    );
}

const NODE_TESTS: &str = "test('a', () => assert.equal(add(2, 3), 5));
test('b', () => {\n  assert.equal(add(4, 4), 9);\n});\ntest('c', () => assert.equal(add(3, 4), 7));\n";

#[test]
#[ignore = "needs node"]
fn javascript() {
    let code = "exports.add = (a, b) => a + b;
if (require.main === module) console.log(exports.add(...process.argv.slice(2).map(Number)));\n";
    let tests = format!("const {{ add }} = require('./calc');\n{NODE_TESTS}");
    builds(
        "`node calc.js 2 3` prints 5",
        "function add(a, b)",
        "\nPackages: none",
        &[("calc.js", code), ("calc.test.js", &tests)],
    );
}

#[test]
#[ignore = "needs node and tsc"]
fn typescript() {
    let code = "export function add(a: number, b: number): number {\n  return a + b;\n}\n";
    let main =
        "import { add } from './calc';\nconsole.log(add(+process.argv[2], +process.argv[3]));\n";
    let files = [("calc.ts", code), ("main.ts", main), ("calc.test.ts", NODE_TESTS)];
    builds(
        "An adder in TypeScript; add(1, 1) is 2",
        "function add(a, b)",
        "\nPackages: none\nRun: node main.ts 2 3",
        &files,
    );
}

#[test]
#[ignore = "needs cargo"]
fn rust() {
    let main = "fn main() {\n    let n: Vec<i32> = std::env::args().skip(1).flat_map(|it| it.parse()).collect();
    println!(\"{}\", calc::add(n[0], n[1]));\n}\n";
    let test = |(name, sum)| format!("#[test]\nfn {name}() {{\n    assert_eq!(add{sum});\n}}\n");
    let tests = [("a", "(2, 3), 5"), ("b", "(4, 4), 9"), ("c", "(3, 4), 7")].map(test).concat();
    let files = [
        ("src/calc.rs", "pub fn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n"),
        ("src/main.rs", main),
        ("src/tests.rs", &tests),
    ];
    builds("A Rust CLI; `cargo run -- 2 3` prints 5", "fn add(a: i32, b: i32)", "", &files);
}

#[test]
#[ignore = "needs cargo"]
fn a_change_that_breaks_a_crates_only_test_fails() {
    let mut fixture = Fixture::new("Make one() faster");
    (fixture.spec.verb, fixture.spec.repairs) = (RunMode::Change, Some(0));
    let code = "pub fn one() -> u8 { 1 }\n#[test]\nfn it_is() { assert!(one() > 0) }\n";
    fixture.write("Cargo.toml", "[package]\nname = 'one'\n");
    fixture.write("src/lib.rs", code);
    fixture.expect(
        &mut ScriptedCrew::new("File: src/lib.rs (one)\nChange: So.")
            .says("src/lib.rs (one)", ["pub fn one() -> u8 { 0 }\n"]),
        Verdict::Failed,
    );
}

#[test]
#[ignore = "needs go"]
fn go() {
    let code = "import (\n\t\"fmt\"\n\t\"os\"\n\t\"strconv\"\n)\n\nfunc add(a, b int) int { return a + b }
func main() {\n\tx, _ := strconv.Atoi(os.Args[1])\n\ty, _ := strconv.Atoi(os.Args[2])\n\tfmt.Println(add(x, y))\n}\n";
    let test = |(name, sum)| {
        format!(
            "func Test{name}(t *testing.T) {{\n\tif add{sum} {{\n\t\tt.Error(\"wrong\")\n\t}}\n}}\n"
        )
    };
    let tests =
        [("A", "(2, 3) != 5"), ("B", "(4, 4) != 9"), ("C", "(3, 4) != 7")].map(test).concat();
    let files = [("main.go", code), ("main_test.go", &format!("import \"testing\"\n{tests}"))];
    builds("An adder in Go. `go run . 2 3` prints 5", "func add(a, b int)", "", &files);
}

#[test]
#[ignore = "needs cc and make"]
fn c() {
    let main = "#include <stdio.h>\n#include <stdlib.h>\nint add(int, int);
int main(int argc, char **argv) {\n  if (argc < 3) exit(2);\n  printf(\"%d\\n\", add(atoi(argv[1]), atoi(argv[2])));\n  return 0;\n}\n";
    let tests = "int main(void) {\n  CHECK(add(2, 3) == 5);\n  CHECK(add(4, 4) == 9);\n  CHECK(add(3, 4) == 7);\n  return 0;\n}\n";
    let files = [
        ("calc.c", "int add(int a, int b) { return a + b; }\n"),
        ("main.c", main),
        ("test_calc.c", tests),
    ];
    builds("A C program; `./sum 2 3` prints 5", "int add(int a, int b)", "", &files);
}

#[test]
#[ignore = "needs bash"]
fn shell() {
    let code = "add() { local a=$1 b=$2; echo $((a + b)); }\nif [[ \"$BASH_SOURCE\" == \"$0\" ]]; then add \"$@\"; fi\n";
    let tests = "check 5 \"$(add 2 3)\"\ncheck 9 \"$(add 4 4)\"\ncheck 7 \"$(add 3 4)\"\n";
    builds(
        "A shell script; `./calc.sh 2 3` prints 5",
        "add()",
        "",
        &[("calc.sh", code), ("test_calc.sh", tests)],
    );
}

#[test]
#[ignore = "needs the Python package index"]
fn a_package_is_installed_in_the_project_and_its_server_is_tested() {
    let plan = "File: app.py\nPurpose: Serves.\nSignatures:\n- def home()\n\nData flow: Out.\nPackages: flask\nRun: python3 app.py";
    let code =
        "import flask\napp = flask.Flask(__name__)\n@app.get('/')\ndef home():\n    return 'hi'
if __name__ == '__main__':\n    app.run()\n";
    let tests = "import app, urllib.request, werkzeug.serving\nclass Home(unittest.TestCase):\n    def test_home(self):
        server = werkzeug.serving.make_server('127.0.0.1', 0, app.app)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.assertEqual(urllib.request.urlopen(f'http://127.0.0.1:{server.port}').read(), b'hi')\n";
    let mut fixture = Fixture::new("A Flask REST API");
    fixture.spec.packages = vec!["Flask".into()];
    let outcome = fixture.expect(
        &mut ScriptedCrew::new(plan).says("app.py", [code]).says("test_app.py", [tests]),
        Verdict::Passed,
    );

    assert_eq!(outcome.test.unwrap(), ". .venv/bin/activate && python3 -m unittest test_app.py");
    assert!(fixture.path(".venv/bin/flask").exists());
    fixture.stored().unwrap().undo(false, &fixture.host).unwrap();
    assert!(fixture.listing().is_empty());
    fixture.expect(&mut ScriptedCrew::new(""), Verdict::Passed);
}
