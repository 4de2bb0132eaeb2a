use crate::Scratch;

#[test]
fn help_lists_the_settings() {
    Scratch::new().run(&["--help"]).exits(0).prints("--model").prints("--command-timeout");
}
