//! The files of a crew that came with a clone.

use devcrew_sandbox::relative_path;
use tempfile::TempDir;

use super::unpack;
use crate::crew::{Crew, CrewFiles, CrewInputs};

const FILES: [&str; 6] =
    ["crew.yaml", "agents.yaml", "tasks.yaml", "crew.jsonc", "agents/ann.jsonc", "../crew.py"];

pub fn crews(input: &[u8]) {
    let root = TempDir::new().unwrap();
    unpack(input, &FILES, &root.path().join("config"));
    let root = root.path().to_str().unwrap();
    let Ok(crew_files) = CrewFiles::find(root, None) else { return };
    let crew = match Crew::prepare(&crew_files, "bees", &CrewInputs::new()) {
        Ok(crew) => crew,
        Err(error) => {
            let error = format!("{error:#}");
            return assert!(error.contains(&crew_files.name), "it does not say where: {error}");
        }
    };
    assert!(!crew.is_trusted);
    for (index, task) in crew.tasks.iter().enumerate() {
        let is_earlier = |name: &String| crew.tasks[..index].iter().any(|it| it.name == *name);
        assert!(!is_earlier(&task.name) && task.context.iter().flatten().all(is_earlier));
        assert!(task.agent.iter().all(|name| crew.agents.contains_key(name)));
        for path in task.output_file.iter().flat_map(|path| path.fill(&[])) {
            relative_path(path.trim()).unwrap();
        }
    }
}
