//! Models that are already on the machine: using, listing and removing them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::Scratch;
use crate::checkpoint::Checkpoint;
use crate::hub::{Answer, Hub, REVISION, files, sha256};
use crate::pull::pulled;

/// Puts a model in Ollama's store as `registry/namespace/model/tag`, and gives its blob.
fn ollama(scratch: &Scratch, manifest: &str) -> PathBuf {
    let (root, hash) = (scratch.home().join(".ollama/models"), sha256(manifest.as_bytes()));
    let layer = |kind: &str, hash: &str| {
        let (kind, digest) =
            (format!("application/vnd.ollama.image.{kind}"), format!("sha256:{hash}"));
        json!({ "mediaType": kind, "digest": digest, "size": manifest.len() })
    };
    let layers = json!({ "layers": [layer("model", "replaced"), layer("model", &hash), layer("template", "0")] });
    scratch.write(root.join("manifests").join(manifest), layers.to_string());
    scratch.write(root.join(format!("blobs/sha256-{hash}")), manifest)
}

fn library(scratch: &Scratch, name: &str) -> PathBuf {
    ollama(scratch, &format!("registry.ollama.ai/library/{name}"))
}

fn lm_studio(scratch: &Scratch, path: &str) -> PathBuf {
    scratch.write(scratch.home().join(".lmstudio/models").join(path), "GGUF")
}

fn cached(scratch: &Scratch, repository: &str, revision: &str, file: &str) -> PathBuf {
    let path = format!("huggingface/hub/models--{repository}/snapshots/{revision}/{file}");
    scratch.write(scratch.home().join(path), "GGUF")
}

fn bytes_under(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| bytes_under(&entry.unwrap().path())).sum(),
        Err(_) => path.symlink_metadata().unwrap().len(),
    }
}

#[test]
fn with_no_name_the_best_on_disk_is_used_in_place_with_no_request() {
    let (scratch, hub) = (Scratch::new(), Hub::new(Vec::new()));
    library(&scratch, "qwen2.5-coder/7b-base");
    library(&scratch, "qwen2.5-coder/0.5b");
    lm_studio(&scratch, "any/Qwen2.5-Coder-7B-Instruct-GGUF/coder-IQ2_XS.gguf");

    let weakest = library(&scratch, "smollm2/1.7b");
    let run = hub.run(&scratch, &["pull"]).says("using smollm2:1.7b").says("on this machine");
    assert_eq!(pulled(run.says("pull qwen2.5-coder:7b")), weakest);

    let better = lm_studio(&scratch, "any/Qwen2.5-Coder-1.5B-Instruct-GGUF/coder-Q8_0.gguf");
    assert_eq!(pulled(hub.run(&scratch, &["pull"]).says("using qwen2.5-coder:1.5b")), better);

    let best = library(&scratch, "qwen2.5-coder/latest");
    let run = hub.run(&scratch, &["pull"]).prints("qwen2.5-coder:7b is at");
    assert_eq!(run.stderr, "");
    assert_eq!(pulled(run), best);
    assert!(hub.requests().is_empty());
}

#[test]
fn a_paired_draft_is_suggested_then_used_and_never_fatal() {
    let scratch = Scratch::new();
    crate::parrot::write(
        &lm_studio(&scratch, "a/Qwen2.5-Coder-7B-Instruct-GGUF/m.gguf"),
        &["hello"],
    );
    let ask =
        |more: &[&str]| scratch.run(&[&["ask", "hi"], more].concat()).exits(0).prints("hello");
    ask(&[]).says("pull qwen2.5-coder:0.5b");
    assert!(!ask(&["--draft", "none"]).stderr.contains("0.5b"));

    let damaged = lm_studio(&scratch, "a/Qwen2.5-Coder-0.5B-Instruct-GGUF/m.gguf");
    ask(&[]).says("running without a draft");
    crate::parrot::write(&damaged, &["hello"]);
    assert!(!ask(&[]).stderr.contains("draft"));
}

#[test]
fn a_split_download_counts_only_when_it_is_complete() {
    let scratch = Scratch::new();
    let part = |number| {
        let file = format!("qwen2.5-coder-7b-instruct-q4_k_m-0000{number}-of-00002.gguf");
        cached(&scratch, "Qwen--Qwen2.5-Coder-7B-Instruct-GGUF", REVISION, &file)
    };
    let first = part(1);
    scratch.run(&["pull"]).exits(2).says("no model is on this machine");
    part(2);
    assert_eq!(pulled(scratch.run(&["pull"])), first);
}

#[test]
fn a_truncated_file_is_not_taken_for_the_model() {
    let scratch = Scratch::new();
    fs::write(library(&scratch, "qwen2.5-coder/7b"), "cut").unwrap();
    let (repository, revision) =
        ("Qwen--Qwen2.5-Coder-7B-Instruct-GGUF", "13fb94bfda8c8cf22497dc57b78f391a9acb426a");
    cached(&scratch, repository, revision, "qwen2.5-coder-7b-instruct-q4_k_m.gguf");
    scratch.run(&["pull"]).exits(2).says("no model is on this machine");
}

#[test]
fn every_listed_name_leads_to_the_listed_file() {
    let scratch = Scratch::new();
    scratch.write(
        scratch.home().join(".lmstudio-home-pointer"),
        scratch.path("lm\n").to_str().unwrap(),
    );
    let expected = [
        ("llama3:latest", "Ollama", library(&scratch, "llama3/latest")),
        ("qwen2.5-coder:7b", "Ollama", library(&scratch, "qwen2.5-coder/7b-instruct-q8_0")),
        ("ann/tuned:v2", "Ollama", ollama(&scratch, "registry.ollama.ai/ann/tuned/v2")),
        ("hf.co/ann/big:Q8_0", "Ollama", ollama(&scratch, "hf.co/ann/big/Q8_0")),
        ("bob/one:Q6_K", "LM Studio", lm_studio(&scratch, "bob/one/one.Q6_K.gguf")),
        ("bob/two:plain", "LM Studio", scratch.write("lm/models/bob/two/plain.gguf", "GGUF")),
        ("cy/three:F16", "Hugging Face cache", cached(&scratch, "cy--three", "1", "t-f16.gguf")),
    ];
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"] {
        cached(&scratch, "other--bert", REVISION, file);
    }
    let list = scratch.run(&["models"]).exits(0).stdout;
    let details = scratch.run(&["models", "--verbose"]).exits(0).stderr;
    let row = |name| list.lines().find(|line| line.starts_with(&format!("{name} "))).expect(name);
    for (name, place, path) in &expected {
        let size = path.metadata().unwrap().len();
        assert!(row(name).ends_with(&format!(" {size} B  {place}")), "{list}");
        assert!(details.contains(&format!("{name} is at {}", path.display())), "{details}");
        assert_eq!(pulled(scratch.run(&["pull", &name.to_uppercase()])), *path);
    }
    assert_eq!(pulled(scratch.run(&["pull", "llama3"])), expected[0].2);
    assert!(row("qwen2.5-coder:1.5b").ends_with("1.12 GB  not downloaded"), "{list}");
    assert!(!list.contains("bert"));
}

#[test]
fn ollamas_names_and_its_variable_are_read_as_it_reads_them() {
    let scratch = Scratch::new();
    let blob = library(&scratch, "llama3/latest");
    let quoted = format!(" \"{}\" ", scratch.home().join(".ollama/models").display());
    for name in ["library/llama3", "ollama/llama3", "registry.ollama.ai/library/llama3:latest"] {
        let mut command = scratch.command(&["pull", name]);
        assert_eq!(pulled(crate::Run::of(command.env("OLLAMA_MODELS", &quoted))), blob);
    }
    #[cfg(unix)]
    assert_eq!(
        ollama(&scratch, "ours:5000/ann/tuned/latest"),
        pulled(scratch.run(&["pull", "ours:5000/ann/tuned"]))
    );
}

#[test]
fn a_folder_stands_for_its_one_model() {
    let scratch = Scratch::new();
    scratch.write("folder/notes.txt", "");
    scratch.run(&["pull", "folder"]).exits(2).says("no complete model");
    let file = scratch.write("folder/one.GGUF", "GGUF");
    assert_eq!(pulled(scratch.run(&["pull", "folder"])), file);
    scratch.write("folder/two.gguf", "GGUF");
    scratch.run(&["pull", "folder"]).exits(2).says("name one of one, two");
}

#[test]
fn rm_removes_our_download_and_conversion() {
    let (scratch, hub) = (Scratch::new(), Hub::new(Checkpoint::small().files()));
    hub.run(&scratch, &["pull", "acme/tiny"]).exits(0);
    scratch.run(&["models"]).prints("converted\n").prints("Hugging Face cache\n");
    let doctor = scratch.run(&["doctor", "--no-speed", "--json"]).json();
    assert_eq!(doctor["models"], json!(["acme/tiny"]));
    scratch.run(&["models", "rm", "ACME/tiny"]).exits(0).prints("freeing");
    assert_eq!(bytes_under(&scratch.home()), REVISION.len() as u64);
    scratch.run(&["models", "rm", "acme/tiny"]).exits(2).says("not on this machine");
}

#[test]
fn rm_with_a_tag_leaves_the_other_quantisations_and_takes_unfinished_ones() {
    let hub =
        Hub::with(files(&["t-Q4_K_M.gguf", "t-Q8_0.gguf"]), |request, earlier| match earlier {
            1 if request.is_download() => Answer::Cut(5000),
            2 => Answer::Status(400),
            _ => Answer::Normal,
        });
    let scratch = Scratch::new();
    let kept = pulled(hub.run(&scratch, &["pull", "acme/t"]));
    hub.run(&scratch, &["pull", "acme/t:Q8_0"]).exits(2);
    scratch.run(&["models", "rm", "acme/t:Q8_0"]).exits(0).prints("freeing 5.00 kB");
    assert!(kept.exists());
}

#[test]
fn rm_leaves_what_others_made() {
    let scratch = Scratch::new();
    for (name, path) in [
        ("qwen2.5-coder:7b", library(&scratch, "qwen2.5-coder/7b")),
        ("bob/one", lm_studio(&scratch, "bob/one/one.gguf")),
        ("cy/three", cached(&scratch, "cy--three", REVISION, "three.gguf")),
        ("mine.gguf", scratch.write("mine.gguf", "GGUF")),
    ] {
        scratch.run(&["models", "rm", name]).exits(2).says("not downloaded by this program");
        assert!(path.exists());
    }
    let folder = Checkpoint::small().write(&scratch);
    let (size, converted) = (bytes_under(&folder), pulled(scratch.run(&["pull", "tiny"])));
    scratch.run(&["models", "rm", "tiny"]).exits(0).says("stays");
    assert!(!converted.exists());
    assert_eq!(bytes_under(&folder), size);
}

#[test]
fn rm_takes_what_a_killed_conversion_or_download_left() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&["t.gguf"])));
    Checkpoint::small().write(&scratch);
    let converted = pulled(scratch.run(&["pull", "tiny"]));
    let unfinished = converted.with_file_name(".tmp123456");
    fs::rename(converted, &unfinished).unwrap();
    scratch.run(&["models", "rm", "tiny"]).exits(0);
    assert!(!unfinished.exists());

    let link = pulled(hub.run(&scratch, &["pull", "acme/t"]));
    if link.is_symlink() {
        fs::remove_file(link).unwrap();
    }
    scratch.run(&["models", "rm", "acme/t"]).exits(0).prints("freeing 100.00 kB");
}

#[test]
fn rm_takes_the_conversion_of_a_folder_that_is_gone() {
    let scratch = Scratch::new();
    let folder = Checkpoint::small().write(&scratch);
    let converted = pulled(scratch.run(&["pull", "tiny"]));
    fs::remove_dir_all(&folder).unwrap();
    scratch.run(&["models", "rm", folder.to_str().unwrap()]).exits(0);
    assert!(!converted.exists());
}

#[cfg(unix)]
#[test]
fn rm_leaves_a_download_that_another_program_has_since_linked_or_replaced() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&["t.gguf"])));
    let ours = pulled(hub.run(&scratch, &["pull", "acme/linked"]));
    let theirs = ours.ancestors().nth(2).unwrap().join("later/t.gguf");
    fs::create_dir(theirs.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(ours.read_link().unwrap(), &theirs).unwrap();
    scratch.run(&["models", "rm", "acme/linked"]).exits(0).says("stays");
    assert!(theirs.exists() && !ours.exists());

    let replaced = pulled(hub.run(&scratch, &["pull", "acme/replaced"]));
    fs::File::open(&replaced).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    scratch.run(&["models", "rm", "acme/replaced"]).exits(2);
    assert!(replaced.exists());
}

#[test]
fn rm_leaves_a_cache_that_is_not_in_use() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&["t.gguf"])));
    let mut elsewhere = hub.command(&scratch, &["pull", "acme/t"]);
    let kept = pulled(crate::Run::of(elsewhere.env("HF_HOME", scratch.path("elsewhere"))));
    let ours = pulled(hub.run(&scratch, &["pull", "acme/t"]));
    scratch.run(&["models", "rm", "acme/t"]).exits(0);
    assert!(kept.exists() && !ours.exists());
}

#[test]
fn a_download_replaces_a_main_branch_that_was_removed() {
    let (scratch, hub) = (Scratch::new(), Hub::new(files(&["t.gguf"])));
    let main = scratch.home().join("huggingface/hub/models--acme--t/refs/main");
    scratch.write(&main, "removed");
    hub.run(&scratch, &["pull", "acme/t"]).exits(0);
    assert_eq!(fs::read_to_string(main).unwrap(), REVISION);
}

#[test]
fn a_refusal_of_a_catalogue_model_does_not_blame_its_name() {
    for (status, advice) in [(401, "unset HF_TOKEN"), (403, "a hub that has it")] {
        let hub = Hub::with(Vec::new(), move |_, _| Answer::Status(status));
        let run = hub.run(&Scratch::new(), &["pull", "smollm2:135m"]).exits(2).says(advice);
        assert!(!run.stderr.contains("check the name"), "{}", run.stderr);
        hub.run(&Scratch::new(), &["pull", "acme/t"]).exits(2).says("check the name");
    }
}
