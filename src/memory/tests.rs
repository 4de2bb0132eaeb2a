use tempfile::TempDir;

use super::*;

const NOTES: [&str; 3] = [
    "Prices are stored as whole cents, never as floats.",
    "Deploys go out on Tuesdays, after the standup.",
    "The parser rejects tabs.",
];

fn with_notes(home: &TempDir, embedder: Option<PathBuf>) -> Memory {
    let memory = Memory::new(home.path(), Path::new("/a"), embedder);
    for text in NOTES {
        memory.remember(text, "me", &Host::silent()).unwrap();
    }
    memory
}

fn recalled(memory: &Memory, query: &str) -> Vec<String> {
    memory.recall(query, 3, &Host::silent()).unwrap().into_iter().map(|it| it.text).collect()
}

#[test]
fn words_find_a_note_of_the_same_project_only() {
    let home = TempDir::new().unwrap();
    with_notes(&home, None);
    let memory = with_notes(&home, None);
    assert_eq!(memory.all().unwrap().len(), NOTES.len());
    assert_eq!(recalled(&memory, "when is the \"DEPLOYING* NEAR( -"), [NOTES[1]]);
    assert_eq!(recalled(&memory, "what is the ?"), [""; 0]);
    assert_eq!(recalled(&Memory::new(home.path(), Path::new("/b"), None), "tabs"), [""; 0]);
}

#[test]
fn a_forgotten_note_leaves_no_trace_and_a_wrong_id_forgets_nothing() {
    let home = TempDir::new().unwrap();
    let memory = with_notes(&home, None);
    assert!(memory.forget(&[2, 9]).unwrap_err().to_string().contains("no note 9"));
    assert_eq!(recalled(&memory, "standup"), [NOTES[1]]);
    memory.forget(&[2]).unwrap();
    assert_eq!(recalled(&memory, "standup"), [""; 0]);
    let file = std::fs::read(&memory.file).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("standup"));

    assert_eq!(memory.forget_all().unwrap(), 2);
    let file = std::fs::read(&memory.file).unwrap();
    assert!(!String::from_utf8_lossy(&file).contains("parser"));
    // The index still follows the notes, and no id comes again.
    assert_eq!(memory.remember(NOTES[2], "me", &Host::silent()).unwrap(), 4);
    assert_eq!(recalled(&memory, "parser cents"), [NOTES[2]]);
    memory.forget(&[4]).unwrap();
    assert_eq!(recalled(&memory, "parser"), [""; 0]);
}

#[test]
fn notes_of_a_later_release_are_left_alone() {
    let home = TempDir::new().unwrap();
    let memory = with_notes(&home, None);
    memory.create().unwrap().pragma_update(None, "user_version", VERSION + 1).unwrap();
    assert!(format!("{:#}", memory.all().unwrap_err()).contains("upgrade"));
}

#[test]
#[ignore = "downloads all-MiniLM-L6-v2"]
fn meaning_finds_a_note_that_shares_no_word_with_the_query() {
    let (home, query) = (TempDir::new().unwrap(), "how do we represent money amounts?");
    assert_eq!(recalled(&with_notes(&home, None), query), [""; 0]);
    let folder = crate::open_store(false).unwrap().obtain_embedder("all-minilm", &Host::silent());
    let later = Memory::new(home.path(), Path::new("/a"), Some(folder.unwrap()));
    let notes = later.create().unwrap();
    let full = "CREATE TRIGGER full BEFORE UPDATE ON notes BEGIN SELECT raise(FAIL, 'full'); END";
    notes.execute_batch(full).unwrap();
    assert_eq!(recalled(&later, "tabs"), [NOTES[2]]);
    notes.execute_batch("DROP TRIGGER full").unwrap();
    assert_eq!(recalled(&later, query), [NOTES[0]]);
    assert_eq!(recalled(&later, "which weekday do releases ship?"), [NOTES[1]]);
    assert_eq!(recalled(&later, "giraffes"), [""; 0]);
}
