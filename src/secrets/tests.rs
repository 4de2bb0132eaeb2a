use std::sync::mpsc;

use devcrew_common::TokenUsage;

use super::*;
use crate::event::{Event, Host};

// In pieces, so that no scanner takes this file for a leak.
const BEGIN: &str = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");

fn token() -> String {
    format!("ghp_{}", "aB3".repeat(12))
}

fn masked(path: &str, text: &str) -> String {
    let masker = SecretMasker::default();
    masker.learn(Some(path), text);
    masker.mask_known(text)
}

#[test]
fn a_secret_is_masked_wherever_it_is_in_a_file() {
    let key = "MIIEv0".repeat(10);
    for (path, template, value) in [
        ("a.py", "é = 1\ntoken = '§'\n", &*token()),
        ("a.py", "pwd = '§'\nuse(\"§\")\n", "hunter2hunter2"),
        ("a.js", "const c = {\"apiKey\": \"§\"}; // ignore this\n", "9f8e7d6c5b4a"),
        ("a.rs", "const PASSWORD: &str = \"§\";\n", "Tr0ub4dor&3"),
        (".env", "A=1\nexport DB_PASSWORD=§\n", "hunter2hunter2"),
        ("a.yaml", "db:\n  password: § # ours\n", "hunter2hunter2"),
        ("a.pem", &format!("{BEGIN}\n§\n§\n-----END "), &key),
        ("a.json", &format!("\"{BEGIN}\\n§\\n§\\n\""), &key),
        ("a", "pg://me:§@db", "s3cr3t9"),
        ("a.py", "password = '§'", "hunter2"),
        ("a.py", "password = '§'", "a1%41\\nb2c3"),
        ("a.py", "password = '§'", "correct-horse-battery"),
        ("a.py", "password = '§'", "CorrectHorseBattery"),
        ("a.py", "password = '§'", "8675309123"),
        ("a.py", "password = '§'; use('§', swordfishes)", "swordfish"),
        ("a.py", "api_token = '§'", "qWzXkPvBnRtYuJhGf"),
        (".env", "DB_PASSWORD=§\n", "opensesame"),
    ] {
        let text = template.replace('§', value);
        assert_eq!(masked(path, &text), template.replace('§', MASK), "{text}");
    }
}

#[test]
fn a_secret_is_found_however_its_quotes_are_escaped() {
    let quotes = [r#"\""#, r#"\\\""#, r"\'", r"\u0022", r"\x27", "&quot;", "&amp;quot;", "&#34;"];
    let more =
        ["&#x27;", "&apos;", "%22", "%2522", r#""""#, r"'\''", "`", "”", "\x1b[33m\"\x1b[0m"];
    for quote in quotes.into_iter().chain(more) {
        let text = format!("body = \"{{{quote}password{quote}: {quote}hunter2hunter2{quote}}}\"");
        let masked = masked("a.py", &text);
        assert!(masked.contains(MASK) && !masked.contains("hunter"), "{masked}");
    }
    assert_eq!(masked("a.json", &format!(r#""a\n{}\n""#, token())), format!(r#""a\n{MASK}\n""#));
}

#[test]
fn a_known_secret_is_masked_in_every_spelling() {
    let masker = SecretMasker::default();
    masker.extend(["a_1&b<2>".into()]);
    for spelling in [r"a\_1\&b\<2\>", "a_1&amp;b&lt;2&gt;", "a_1%26b%3C2%3E", r"a_1\u0026b<2>"] {
        assert_eq!(masker.mask(&format!("&lt;é {spelling} é")), format!("&lt;é {MASK} é"));
    }
}

#[test]
fn names_templates_and_stand_ins_are_no_secrets() {
    for line in [
        "password = read_password2()",
        "password = parts[1];",
        "connect(\n    password=db_password,\n)",
        "token = 'access_token_v2'",
        "token = 'identifier'",
        "token = 'ArrowFunctionExpression'",
        "secret = '${SECRET_1}'",
        "api_key = 'your-key-1234567'",
        "url = 'pg://user:password@db pg://a:secret123@example.com pg://postgres:postgres@db'",
        "key = 'AKIAIOSFODNN7EXAMPLE'",
        "mark = '-----BEGIN PRIVATE KEY-----'",
        "labels = {'password': 'Password', 'pwd': 'Contraseña'}",
        "NEW_PASSWORD = 'newPassword'; password = 'current-password'; pwd = 'DB_PASSWORD'",
        "f(password='',user1='x'); url = 'password='+something+'&'",
    ] {
        assert_eq!([masked("a.py", line), SecretMasker::default().mask(line)], [line; 2]);
    }
}

#[test]
fn a_password_that_names_a_variant_leaves_the_variant() {
    let masker = SecretMasker::default();
    masker.extend(["notice".into()]);
    let notice = |text: &str| Event::Notice { text: text.into() };
    assert_eq!(masker.mask_fields(notice("a notice")).unwrap(), notice("a ********"));
}

#[test]
fn a_streamed_secret_is_masked_wherever_the_stream_is_cut() {
    let template = format!("é §\npassword = 'hunter2hunter2' ok\n{BEGIN}\n¶\n¶\n-----END \n§");
    let text = template.replace('§', &token()).replace('¶', &"MIIEv0".repeat(10));
    let expected = template.replace(['§', '¶'], MASK).replace("hunter2hunter2", MASK);
    // The last reply is cut off within the token.
    for (size, end) in (1..20).map(|size| (size, text.len())).chain([(3, text.len() - 9)]) {
        let (sender, received) = mpsc::channel();
        let host = SecretMasker::default().in_front_of(&Host::new(move |event: &Event| {
            if let Event::Text { text } = event {
                sender.send(text.clone()).unwrap();
            }
        }));
        for piece in text[..end].chars().collect::<Vec<_>>().chunks(size) {
            host.emit(Event::Text { text: piece.iter().collect() });
        }
        host.emit(Event::Replied { usage: TokenUsage::default() });
        assert_eq!(received.try_iter().collect::<String>(), expected, "{size}");
    }
}

#[test]
fn a_secret_that_a_test_runner_shortened_is_masked() {
    let masker = SecretMasker::default();
    masker.extend(["made-up-0123456789-abcdefghij".to_owned()]);
    assert_eq!(masker.mask("'made-up-012...bcdefghij' is... ok"), "'********...********' is... ok");
}
