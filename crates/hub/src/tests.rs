//! What the binary cannot show with the built-in catalogue, and the reading of names.

use std::path::Path;
use std::sync::{Arc, Mutex};

use devcrew_common::digest::digest;
use devcrew_common::{Event, Host, Observer, Question};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;

/// Answers every question alike, and writes down questions and notices.
#[derive(Clone, Default)]
struct User {
    consent: Option<bool>,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Observer for User {
    fn observe(&self, event: &Event) {
        if let Event::Notice { text } = event {
            self.heard.lock().unwrap().push(text.clone());
        }
    }

    fn ask(&self, question: &Question) -> Option<bool> {
        if let Question::Download { model, bytes } = question {
            self.heard.lock().unwrap().push(format!("asked about {model}, {bytes} bytes"));
        }
        self.consent
    }
}

/// A store whose defaults are `big`, `mid` and `low`, needing 300, 200 and 100 bytes of memory.
/// Its hub answers for them with `statuses`.
fn store(statuses: [u16; 3]) -> (ModelStore, TempDir) {
    const NAMES: [&str; 3] = ["big", "mid", "low"];
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let index = NAMES.iter().position(|name| request.url().contains(name)).unwrap();
            let response = tiny_http::Response::from_string("GGUF");
            let _ = request.respond(response.with_status_code(statuses[index]));
        }
    });
    let hash = digest("GGUF");
    let mut yaml = "version: 1\ndefaults: [big, mid, low]\nmodels:\n".to_owned();
    for (name, memory) in NAMES.into_iter().zip([300, 200, 100]) {
        yaml += &format!(
            "- {{ name: {name}, draft: low, memory: {memory}, repository: acme/{name}, \
             revision: abc, files: [{{ path: m.gguf, size: 4, sha256: '{hash}' }}] }}\n"
        );
    }
    let folder = TempDir::new().unwrap();
    let store = ModelStore {
        catalogue: Catalogue::parse(&yaml).unwrap(),
        home: folder.path().join("home"),
        cache: HubCache { root: folder.path().join("hub") },
        ollama: Vec::new(),
        lm_studio: Vec::new(),
        hub: HubSettings { endpoint: Some(endpoint), ..HubSettings::default() },
    };
    (store, folder)
}

/// The chosen model's name or the error, and all that the user heard.
fn choose(statuses: [u16; 3], memory: u64, consent: Option<bool>) -> (String, String) {
    let ((store, _folder), user) = (store(statuses), User { consent, ..User::default() });
    let outcome = store.choose(memory, &Host::new(user.clone()));
    let heard = user.heard.lock().unwrap().join("\n");
    (outcome.map_or_else(|error| format!("{error:#}"), |model| model.name), heard)
}

#[test]
fn the_best_default_needs_no_excuse() {
    let (name, heard) = choose([200; 3], 300, None);
    assert_eq!(name, "big");
    assert!(heard.starts_with("asked about big, 4 bytes\ndownloading big (4 B)"), "{heard}");
    assert_eq!(heard.lines().count(), 2);
}

#[test]
fn a_refusal_moves_down_the_list_without_a_question() {
    let (name, heard) = choose([403, 404, 200], 300, Some(true));
    assert_eq!(name, "low");
    assert_eq!(heard.matches("asked about").count(), 1);
    let last = heard.lines().last().unwrap();
    assert_eq!(heard.matches("refuses mid (HTTP 404)").count(), 1, "{heard}");
    for part in ["using low", "refuses big (HTTP 403)", "pull big"] {
        assert!(last.contains(part), "{last}");
    }
}

#[test]
fn no_other_failure_moves_down_the_list() {
    for (status, consent, cause) in
        [(500, None, "HTTP 500"), (401, None, "HTTP 401"), (200, Some(false), "declined")]
    {
        let (error, heard) = choose([status, 200, 200], 300, consent);
        assert!(error.starts_with("cannot download big") && error.contains(cause), "{error}");
        assert!(!heard.contains("downloading"), "{heard}");
    }
}

#[test]
fn a_model_that_does_not_fit_in_memory_is_not_downloaded() {
    let (name, heard) = choose([200; 3], 299, None);
    assert_eq!(name, "mid");
    assert!(heard.contains("because big needs 300 B of memory and 299 B is free"), "{heard}");
    assert!(choose([200; 3], 99, None).0.contains("low needs 100 B"));
}

#[test]
fn find_sees_only_the_disk_and_a_draft_is_downloaded_only_when_allowed() {
    let (store, _folder) = store([200; 3]);
    assert_eq!(store.find("big").unwrap(), None);
    let model = store.obtain(Some("BIG"), &Host::silent()).unwrap();
    let found = store.find("big").unwrap().unwrap();
    assert_eq!((&found.path, found.downloaded, model.downloaded), (&model.path, false, true));

    let draft = |may_download| store.draft_for(&model, may_download, &Host::silent()).unwrap();
    assert_eq!(draft(false), None);
    assert_eq!(draft(true).unwrap().name, "low");
    assert_eq!(draft(false).unwrap().name, "low");
}

#[test]
fn a_draft_that_the_hub_refuses_is_no_error() {
    let (store, _folder) = store([200, 200, 403]);
    let model = store.obtain(None, &Host::silent()).unwrap();
    assert_eq!(store.draft_for(&model, true, &Host::silent()).unwrap(), None);
}

#[test]
fn every_entry_of_the_catalogue_is_one_whole_pinned_model() {
    for entry in Catalogue::parse(include_str!("../../../models/catalogue.yaml")).unwrap().models {
        let release = entry.release();
        assert_eq!(entry.name, entry.name.to_lowercase());
        assert_eq!(release.revision.len(), 40, "{}", entry.name);
        assert!(release.files.iter().all(|file| file.sha256.as_ref().unwrap().len() == 64));
        assert_eq!(model_files::choose(&release.paths(), None).unwrap().files, release.paths());
    }
}

#[test]
fn a_repository_yields_its_best_file() {
    for (names, best) in [
        (&["m-q8_0.gguf", "m-q4_k_m.gguf", "m-f16.gguf"][..], "m-q4_k_m.gguf"),
        (&["m.IQ4_XS.gguf", "m.Q2_K.gguf", "m.Q8_0.gguf"], "m.Q8_0.gguf"),
        (&["m-Q4_0_4_8.gguf", "m-UD-Q4_K_XL.gguf", "m-BF16.gguf"], "m-BF16.gguf"),
        (
            &["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf", "m-Q4_K_M.gguf"],
            "m-Q4_K_M.gguf",
        ),
        (&["m-Q4_K_M-00002-of-00002.gguf", "m-Q6_K.gguf"], "m-Q6_K.gguf"),
        (&["mmproj-Q4_K_M.gguf", "m.gguf"], "m.gguf"),
        (&["m-f16-q4_k_m-imat.gguf", "m-q8_0.gguf"], "m-f16-q4_k_m-imat.gguf"),
    ] {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        assert_eq!(model_files::choose(&names, None).unwrap().files, [best]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_split_model_is_found_exactly_when_no_part_is_missing(
        stem in "[a-l0-9._é-]{1,12}",
        present in prop::collection::vec(prop::bool::weighted(0.85), 1..12),
    ) {
        let count = present.len();
        let parts: Vec<_> = (1..=count)
            .filter(|part| present[part - 1])
            .map(|part| format!("{stem}-{part:05}-of-{count:05}.gguf"))
            .collect();
        let backwards: Vec<_> = parts.iter().rev().cloned().collect();
        let found = model_files::among(&backwards).pop().map(|model| model.files);
        prop_assert_eq!(found, (parts.len() == count).then_some(parts));
    }

    #[test]
    fn a_hub_id_is_two_plain_steps_of_a_path(text in r"[a./\\:-]{0,3}/[a./\\:-]{0,3}|a+/a+") {
        let steps: Vec<_> = Path::new(&text).components().collect();
        let plain = steps.iter().all(|step| matches!(step, std::path::Component::Normal(_)));
        prop_assert!(!model_name::is_hub_id(&text) || steps.len() == 2 && plain && !text.contains('\\'));
    }
}
