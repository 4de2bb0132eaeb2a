//! Where a setting may come from besides its flag: a variable, the project's file, the user's file.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use devcrew_common::{paths, text};
use serde_json::Value;
use serde_saphyr::{Spanned, UserMessageFormatter};

const FILE_NAME: &str = "devcrew.yaml";

/// Where the user keeps their own settings, crews and servers.
pub fn own_folder() -> Option<PathBuf> {
    Some(paths::config_folder()?.join(env!("CARGO_PKG_NAME")))
}

/// A setting in the file of the project in `folder`.
pub fn of_project<T>(folder: &Path, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    SettingsFile::read(folder.join(FILE_NAME))?.get(name, parse)
}

/// A setting's value in each source, strongest first.
pub struct SettingValues<T> {
    /// From the flag, or else the variable.
    pub direct: Option<T>,
    pub project: Option<T>,
    pub user: Option<T>,
}

impl<T> SettingValues<T> {
    pub fn strongest(self) -> Option<T> {
        self.direct.or(self.project).or(self.user)
    }
}

pub struct SettingSources {
    project: SettingsFile,
    user: SettingsFile,
    /// The settings that were asked for, which are all that there are.
    names: Vec<&'static str>,
}

impl SettingSources {
    pub fn read() -> Result<Self> {
        let user = own_folder().map(|folder| folder.join(FILE_NAME));
        Ok(Self {
            project: SettingsFile::read(Path::new(".").join(FILE_NAME))?,
            user: user.map(SettingsFile::read).transpose()?.unwrap_or_default(),
            names: Vec::new(),
        })
    }

    /// Parses every source's value, so that a mistake shows even while it is overridden.
    pub fn get<T>(
        &mut self,
        name: &'static str,
        flag: Option<T>,
        parse: fn(&str) -> Result<T>,
    ) -> Result<SettingValues<T>> {
        self.names.push(name);
        let variable = format!("DEVCREW_{}", name.to_uppercase());
        let value = env::var_os(&variable).filter(|value| !value.is_empty()).map(|value| {
            let value = value.to_string_lossy();
            parse(&value).with_context(|| format!("invalid value '{value}' in {variable}"))
        });
        Ok(SettingValues {
            direct: flag.or(value.transpose()?),
            project: self.project.get(name, parse)?,
            user: self.user.get(name, parse)?,
        })
    }

    pub fn refuse_unknown_names(&self) -> Result<()> {
        for file in [&self.project, &self.user] {
            let known = |name: &str| self.names.contains(&name);
            if let Some((name, value)) = file.entries.iter().find(|(name, _)| !known(name)) {
                let names = self.names.join(", ");
                bail!("{}: unknown setting '{name}'; use one of {names}", file.place(value));
            }
        }
        Ok(())
    }
}

type SettingEntry = Spanned<Value>;

/// The one setting that may be a list.
const LISTED: &str = "allow_host";

#[derive(Default)]
struct SettingsFile {
    path: PathBuf,
    entries: BTreeMap<String, SettingEntry>,
}

impl SettingsFile {
    fn read(path: PathBuf) -> Result<Self> {
        let yaml = if path.is_file() { text::read(&path)? } else { String::new() };
        let entries: Option<BTreeMap<String, SettingEntry>> = serde_saphyr::from_str(&yaml)
            .map_err(|error| {
                let fault = error.without_snippet().render_with_formatter(&UserMessageFormatter);
                anyhow!("{}: {fault}; write each setting once, as 'name: value'", path.display())
            })?;
        let mut file = Self { path, entries: BTreeMap::new() };
        for (name, value) in entries.into_iter().flatten() {
            // `command-timeout`, as the flag is spelled, is `command_timeout` too.
            let name = name.to_lowercase().replace('-', "_");
            if let Some(other) = file.entries.insert(name.clone(), value) {
                bail!("{}: {name} is set twice; write each setting once", file.place(&other));
            }
        }
        Ok(file)
    }

    fn get<T>(&self, name: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
        let Some(entry) = self.entries.get(name) else { return Ok(None) };
        let word = |value: &Value| value.as_str().map_or(value.to_string(), Into::into);
        let value = &match &entry.value {
            Value::Null => return Ok(None),
            Value::Array(items) if name == LISTED => {
                items.iter().map(word).collect::<Vec<_>>().join(",")
            }
            Value::Array(_) | Value::Object(_) => {
                bail!("{}: give {name} one value", self.place(entry))
            }
            value => word(value),
        };
        let context = || format!("{}: invalid value '{value}' for {name}", self.place(entry));
        parse(value).map(Some).with_context(context)
    }

    fn place(&self, entry: &SettingEntry) -> String {
        format!("{}:{}", self.path.display(), entry.referenced.line())
    }
}
