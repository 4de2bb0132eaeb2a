//! The keys of one agent, task or crew, each with its line, from YAML or from JSON with comments.

use anyhow::{Context, Result, anyhow, bail};
use indexmap::IndexMap;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{Spanned, UserMessageFormatter};

type Mapping<T> = Option<IndexMap<Spanned<String>, T>>;

#[derive(Clone, Debug, Default)]
pub struct MappingEntry {
    pub name: String,
    pub file: String,
    line: usize,
    fields: IndexMap<String, (usize, Value)>,
    /// The keys that were asked for, which are all that mean something here.
    known: Vec<&'static str>,
}

impl MappingEntry {
    /// A file that is one entry.
    pub fn from_yaml(file: &str, text: &str) -> Result<Self> {
        Self::of_yaml(file, "", 1, yaml(file, text)?)
    }

    /// A file of entries by name.
    pub fn all_from_yaml(file: &str, text: &str) -> Result<Vec<Self>> {
        let entries: Mapping<Mapping<Value>> = yaml(file, text)?;
        let read = |(name, fields): (Spanned<String>, _)| {
            Self::of_yaml(file, &name.value, name.referenced.line() as usize, fields)
        };
        entries.into_iter().flatten().map(read).collect()
    }

    fn of_yaml(file: &str, name: &str, line: usize, fields: Mapping<Value>) -> Result<Self> {
        let mut entry = Self { name: name.into(), file: file.into(), line, ..Self::default() };
        for (key, value) in fields.into_iter().flatten() {
            entry.add(&key.value, key.referenced.line() as usize, value)?;
        }
        Ok(entry)
    }

    /// The file's object, with its `settings` taken for its own keys, and the objects in its `tasks`.
    pub fn from_json(file: &str, name: &str, text: &str) -> Result<(Self, Vec<Self>)> {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let parsed =
            parsed.map_err(|error| anyhow!("{file}:{}: {}", error.line_display(), error.kind()))?;
        let Some(ast::Value::Object(mut object)) = parsed.value else {
            bail!("{file}:1: it holds no JSON object")
        };
        let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
        let line_at = |at| ends.partition_point(|&end| end < at) + 1;
        let read = |name: String, mut object: ast::Object| {
            let mut entry =
                Self { name, file: file.into(), line: line_at(object.start()), ..Self::default() };
            let settings = object.take_object("settings").map(|it| it.properties);
            for key in object.properties.into_iter().chain(settings.into_iter().flatten()) {
                entry.add(key.name.as_str(), line_at(key.start()), key.value.into())?;
            }
            Ok(entry)
        };
        let tasks = object.take_array("tasks").into_iter().flat_map(|list| list.elements);
        let task = |(number, task)| {
            let ast::Value::Object(task) = task else {
                bail!("{file}: task {number} is no JSON object")
            };
            read(
                task.get_string("name").map_or(format!("task_{number}"), |it| it.value.to_string()),
                task,
            )
        };
        let tasks = (1..).zip(tasks).map(task).collect::<Result<_>>()?;
        Ok((read(name.into(), object)?, tasks))
    }

    fn add(&mut self, key: &str, line: usize, value: Value) -> Result<()> {
        let key = key.to_lowercase().replace('-', "_");
        if self.fields.insert(key.clone(), (line, value)).is_some() {
            bail!("{}: {key} is set twice; write each key once", self.place(&key));
        }
        Ok(())
    }

    pub fn set_default(&mut self, key: &str, value: &str) {
        self.fields.entry(key.into()).or_insert((self.line, value.into()));
    }

    /// `file:line` of the key, or of the entry if it has no such key.
    pub fn place(&self, key: &str) -> String {
        format!("{}:{}", self.file, self.fields.get(key).map_or(self.line, |(line, _)| *line))
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.known.push(key);
        let Some((_, value)) = self.fields.get(key) else { return Ok(None) };
        serde_json::from_value(value.clone())
            .with_context(|| format!("{}: {key} is not valid", self.place(key)))
    }

    pub fn or_default<T: DeserializeOwned + Default>(&mut self, key: &'static str) -> Result<T> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    pub fn need<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<T> {
        self.get(key)?.with_context(|| match self.fields.keys().find(|it| is_slip(it, key)) {
            Some(typed) if typed == key => format!("{}: give `{key}` a value", self.place(key)),
            Some(typed) => {
                format!("{}: `{typed}` is no key; did you mean `{key}`?", self.place(typed))
            }
            None => format!("{}: {} needs `{key}`", self.place(key), self.name),
        })
    }

    /// One value stands for a list of one.
    pub fn list<T: DeserializeOwned>(&mut self, key: &'static str) -> Result<Option<Vec<T>>> {
        if let Some((_, value)) =
            self.fields.get_mut(key).filter(|(_, it)| !it.is_array() && !it.is_null())
        {
            *value = Value::Array(vec![value.take()]);
        }
        self.get(key)
    }

    /// The keys that nobody asked for and that turn something on. Fails on one that is a slip of
    /// the pen, such as `acess`, which must not pass for a key of another program's.
    pub fn strays(&self) -> Result<Vec<&str>> {
        let mut strays = Vec::new();
        for (key, (_, value)) in
            self.fields.iter().filter(|(key, _)| !self.known.contains(&key.as_str()))
        {
            if let Some(meant) = self.known.iter().find(|it| is_slip(key, it)) {
                bail!("{}: `{key}` is no key; did you mean `{meant}`?", self.place(key));
            }
            if !matches!(&*value.to_string(), "null" | "false" | "[]" | "{}") {
                strays.push(key.as_str());
            }
        }
        Ok(strays)
    }
}

pub fn is_slip(typed: &str, meant: &str) -> bool {
    strsim::osa_distance(typed, meant) <= if meant.len() > 8 { 2 } else { 1 }
}

fn yaml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T> {
    serde_saphyr::from_str(text).map_err(|error| {
        let line = error.location().map_or(1, |it| it.line());
        anyhow!(
            "{file}:{line}: {}",
            error.without_snippet().render_with_formatter(&UserMessageFormatter)
        )
    })
}
