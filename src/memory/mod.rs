//! Notes that outlast a run, kept for each project in SQLite and found by meaning and by words.

#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use devcrew_common::ProgressUnit;
use devcrew_engine::Embedder;
use rusqlite::{Connection, Row, Transaction, TransactionBehavior, params};
use serde::Serialize;

use crate::event::Host;

const VERSION: u32 = 1;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS notes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        text TEXT NOT NULL UNIQUE,
        author TEXT NOT NULL,
        stored INTEGER NOT NULL DEFAULT (unixepoch()),
        vector BLOB
    );
    CREATE INDEX IF NOT EXISTS unread ON notes (id) WHERE vector IS NULL;
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (text, content = notes, content_rowid = id, tokenize = porter);
    INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
    CREATE TRIGGER IF NOT EXISTS stored AFTER INSERT ON notes BEGIN
        INSERT INTO words (rowid, text) VALUES (new.id, new.text);
    END;
    CREATE TRIGGER IF NOT EXISTS forgotten AFTER DELETE ON notes BEGIN
        INSERT INTO words (words, rowid, text) VALUES ('delete', old.id, old.text);
    END;";

pub const MAX_NOTE_CHARS: usize = 1_000;
/// What the best match of words adds to a note's cosine, which is also the least that is recalled.
const WORDS_WORTH: f32 = 0.25;
const MAX_QUERY_WORDS: usize = 64;
/// They would match every note.
const COMMON_WORDS: &str = "a about an and are as at be by can do does for from how i in is it of on or \
                            our should that the this to use we what when where which who why with you";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Note {
    pub id: i64,
    pub text: String,
    pub author: String,
    /// Unix time.
    pub stored: i64,
}

impl Note {
    const SELECT: &str = "SELECT id, text, author, stored FROM notes";

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self { id: row.get(0)?, text: row.get(1)?, author: row.get(2)?, stored: row.get(3)? })
    }
}

/// One project's notes. No file is made, and no model loaded, until there is one.
pub struct Memory {
    file: PathBuf,
    embedder_folder: Option<PathBuf>,
    embedder: OnceCell<Option<Embedder>>,
}

impl Memory {
    /// `project` is absolute, with links resolved. Without an `embedder`, only words match.
    pub fn new(home: &Path, project: &Path, embedder: Option<PathBuf>) -> Self {
        let file = home
            .join("memory")
            .join(format!("{}.sqlite", devcrew_common::digest::folder_key(project)));
        Self { file, embedder_folder: embedder, embedder: OnceCell::new() }
    }

    pub fn is_empty(&self) -> Result<bool> {
        self.with(true, |notes| Ok(!notes.prepare("SELECT 1 FROM notes")?.exists([])?))
    }

    /// The oldest first.
    pub fn all(&self) -> Result<Vec<Note>> {
        self.with(Vec::new(), |notes| {
            let mut all = notes.prepare(&format!("{} ORDER BY id", Note::SELECT))?;
            Ok(all.query_map([], Note::read)?.collect::<Result<_, _>>()?)
        })
    }

    /// Returns the note's id. The same text is kept once.
    pub fn remember(&self, text: &str, author: &str, host: &Host) -> Result<i64> {
        let text = text.trim();
        ensure!(!text.is_empty(), "the note is empty; say what to remember");
        ensure!(
            text.chars().count() <= MAX_NOTE_CHARS,
            "the note is over {MAX_NOTE_CHARS} characters; split it into several"
        );
        let keep = || -> Result<i64> {
            let notes = self.create()?;
            notes.execute(
                "INSERT OR IGNORE INTO notes (text, author) VALUES (?, ?)",
                [text, author],
            )?;
            let id =
                notes.query_row("SELECT id FROM notes WHERE text = ?", [text], |it| it.get(0))?;
            self.embed_new_notes(&notes, host)?;
            Ok(id)
        };
        keep().map_err(|error| self.explain("keep the note", error))
    }

    /// Forgets those notes, or none if one of them is not there.
    pub fn forget(&self, ids: &[i64]) -> Result<()> {
        let absent = self.with(ids.first().copied(), |notes| {
            let all = notes.unchecked_transaction()?;
            for &id in ids {
                if all.execute("DELETE FROM notes WHERE id = ?", [id])? == 0 {
                    return Ok(Some(id));
                }
            }
            all.commit()?;
            Ok(None)
        })?;
        absent
            .map_or(Ok(()), |id| bail!("there is no note {id}; `devcrew-local memory` lists them"))
    }

    /// Says how many there were.
    pub fn forget_all(&self) -> Result<usize> {
        self.with(0, |notes| {
            let all = Transaction::new_unchecked(notes, TransactionBehavior::Immediate)?;
            // Emptying the index is far quicker than having each note's words wiped from it.
            all.execute_batch(
                "DROP TRIGGER forgotten; INSERT INTO words (words) VALUES ('delete-all');",
            )?;
            let count = all.execute("DELETE FROM notes", [])?;
            all.execute_batch(SCHEMA)?;
            all.commit()?;
            Ok(count)
        })
    }

    /// Loads the embedder, and has it read any notes that it has not.
    pub fn get_ready(&self, host: &Host) -> Result<()> {
        self.with((), |notes| self.embed_new_notes(notes, host))
    }

    /// At most `count` notes that bear on `query`, the closest first.
    pub fn recall(&self, query: &str, count: usize, host: &Host) -> Result<Vec<Note>> {
        self.with(Vec::new(), |notes| {
            self.embed_new_notes(notes, host)?;
            let (mut scores, mut least) = (by_words(notes, query)?, 0.0);
            if let Some(embedder) = self.embedder(host) {
                add_meaning(notes, &embedder.embed(query)?, &mut scores)?;
                least = WORDS_WORTH;
            }
            let mut best: Vec<_> =
                scores.into_iter().filter(|(_, score)| *score >= least).collect();
            best.sort_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
            let mut one = notes.prepare(&format!("{} WHERE id = ?", Note::SELECT))?;
            best.iter().take(count).map(|(id, _)| Ok(one.query_row([id], Note::read)?)).collect()
        })
    }

    fn create(&self) -> Result<Connection> {
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        self.file.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
        let (notes, version) = open(&self.file)?;
        if version == 0 {
            notes.execute_batch(&format!(
                "BEGIN IMMEDIATE; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;"
            ))?;
        }
        Ok(notes)
    }

    /// What `work` makes of the database, or `absent` if there is none yet.
    fn with<T>(&self, absent: T, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let attempt = || match self.file.try_exists()?.then(|| open(&self.file)).transpose()? {
            None | Some((_, 0)) => Ok(absent),
            Some((notes, _)) => work(&notes),
        };
        attempt().map_err(|error| self.explain("use the notes", error))
    }

    fn explain(&self, act: &str, error: Error) -> Error {
        // The cause of SQLite's error says the same again.
        let error = if error.is::<rusqlite::Error>() { anyhow!("{error}") } else { error };
        error.context(format!(
            "cannot {act} in {}; check the file, its permissions and free space (a run with \
             --no-memory goes without)",
            self.file.display()
        ))
    }

    fn embedder(&self, host: &Host) -> Option<&Embedder> {
        let load = || {
            let folder = self
                .embedder_folder
                .as_ref()
                .context("`devcrew-local pull all-minilm` adds meaning");
            let embedder = folder
                .and_then(|folder| Embedder::load(folder).context("all-minilm does not load"));
            embedder
                .inspect_err(|why| {
                    host.notice(format!("notes are found by their words alone: {why:#}"))
                })
                .ok()
        };
        self.embedder.get_or_init(load).as_ref()
    }

    /// Notes may have been stored before the embedder was there.
    fn embed_new_notes(&self, notes: &Connection, host: &Host) -> Result<()> {
        let Some(embedder) = self.embedder(host) else { return Ok(()) };
        let mut unread = notes.prepare(&format!("{} WHERE vector IS NULL", Note::SELECT))?;
        let unread: Vec<_> = unread.query_map([], Note::read)?.collect::<Result<_, _>>()?;
        for (done, note) in (1..).zip(&unread) {
            host.check_cancelled()?;
            let vector: Vec<_> =
                embedder.embed(&note.text)?.into_iter().flat_map(f32::to_le_bytes).collect();
            let update = "UPDATE notes SET vector = ? WHERE id = ?";
            // The note itself is safe, and a search must work on a disk that is full.
            if let Err(error) = notes.execute(update, params![vector, note.id]) {
                host.notice(format!("some notes are found by their words alone: {error}"));
                break;
            }
            host.progress("reading notes", ProgressUnit::Notes, done, unread.len() as u64);
        }
        Ok(())
    }
}

/// With its version, which is 0 until it has its tables.
fn open(file: &Path) -> Result<(Connection, u32)> {
    let notes = Connection::open(file)?;
    notes.busy_timeout(Duration::from_secs(10))?;
    notes.pragma_update(None, "secure_delete", true)?;
    let version: u32 = notes.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(version <= VERSION, "a later release kept them; upgrade to open them");
    Ok((notes, version))
}

/// BM25 by id, scaled so that the best has [`WORDS_WORTH`].
fn by_words(notes: &Connection, query: &str) -> Result<HashMap<i64, f32>> {
    let query = query.to_lowercase();
    let is_telling =
        |word: &&str| !word.is_empty() && COMMON_WORDS.split(' ').all(|it| it != *word);
    let words = query.split(|it: char| !it.is_alphanumeric()).filter(is_telling);
    // Quoted, so that none is read as an operator.
    let words: Vec<_> = words.take(MAX_QUERY_WORDS).map(|word| format!("\"{word}\"")).collect();
    if words.is_empty() {
        return Ok(HashMap::new());
    }
    let mut search = notes
        .prepare("SELECT rowid, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT 100")?;
    let ranks = search.query_map([words.join(" OR ")], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let ranks: Vec<(i64, f32)> = ranks.collect::<Result<_, _>>()?;
    Ok(ranks.iter().map(|&(id, rank)| (id, WORDS_WORTH * (rank / ranks[0].1))).collect())
}

fn add_meaning(notes: &Connection, query: &[f32], scores: &mut HashMap<i64, f32>) -> Result<()> {
    let mut vectors = notes.prepare("SELECT id, vector FROM notes WHERE vector NOT NULL")?;
    let mut rows = vectors.query([])?;
    while let Some(row) = rows.next()? {
        let (vector, _) = row.get_ref(1)?.as_blob()?.as_chunks();
        let cosine: f32 = vector.iter().zip(query).map(|(a, b)| f32::from_le_bytes(*a) * b).sum();
        *scores.entry(row.get(0)?).or_default() += cosine;
    }
    Ok(())
}
