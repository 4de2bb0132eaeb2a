//! The files of a crew that came with a clone.

use tempfile::TempDir;

use super::unpack;
use crate::crew::{Crew, Inputs, Sheets};
use crate::workspace::relative_path;

const FILES: [&str; 6] =
    ["crew.yaml", "agents.yaml", "tasks.yaml", "crew.jsonc", "agents/ann.jsonc", "../crew.py"];

pub fn crews(input: &[u8]) {
    let root = TempDir::new().unwrap();
    unpack(input, &FILES, &root.path().join("config"));
    let root = root.path().to_str().unwrap();
    let Ok(sheets) = Sheets::find(root, None) else { return };
    let crew = match Crew::prepare(&sheets, "bees", &Inputs::new()) {
        Ok(crew) => crew,
        Err(error) => {
            let error = format!("{error:#}");
            return assert!(error.contains(&sheets.name), "it does not say where: {error}");
        }
    };
    assert!(!crew.is_trusted && crew.build().is_none_or(|it| it.end <= crew.tasks.len()));
    for (index, task) in crew.tasks.iter().enumerate() {
        let is_earlier = |name: &String| crew.tasks[..index].iter().any(|it| it.name == *name);
        assert!(!is_earlier(&task.name) && task.context.iter().flatten().all(is_earlier));
        assert!(task.agent.iter().all(|name| crew.agents.contains_key(name)));
        for path in task.output_file.iter().flat_map(|path| path.fill(&[])) {
            relative_path(path.trim()).unwrap();
        }
    }
}
