//! transformers' `tojson` filter, which is Python's `json.dumps`. minijinja's own escapes HTML.

use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind};
use serde_json::{Value, json};

/// No real template comes near this, and a huge indent would exhaust memory.
const MAX_INDENT: usize = 64;

pub fn filter(value: &minijinja::Value, options: Kwargs) -> Result<String, Error> {
    let invalid = |why: String| Error::new(ErrorKind::InvalidOperation, why);
    let indent: Option<usize> = options.get("indent")?;
    if indent > Some(MAX_INDENT) {
        return Err(invalid(format!("an indent may be {MAX_INDENT} at most")));
    }
    let separators: Option<Vec<String>> = options.get("separators")?;
    let (comma, colon) = match separators.as_deref() {
        None => (if indent.is_some() { "," } else { ", " }, ": "),
        Some([comma, colon]) => (comma.as_str(), colon.as_str()),
        Some(_) => return Err(invalid("separators must be a pair".into())),
    };
    let mut value = serde_json::to_value(value).map_err(|error| invalid(error.to_string()))?;
    if options.get::<Option<bool>>("sort_keys")? == Some(true) {
        value.sort_all_objects();
    }
    let ascii = options.get::<Option<bool>>("ensure_ascii")? == Some(true);
    options.assert_all_used()?;

    let text = JsonLayout { indent, comma, colon }.dump(&value, 0);
    Ok(if ascii { escape_to_ascii(&text) } else { text })
}

struct JsonLayout<'a> {
    indent: Option<usize>,
    comma: &'a str,
    colon: &'a str,
}

impl JsonLayout<'_> {
    fn dump(&self, value: &Value, depth: usize) -> String {
        let inner = |item| self.dump(item, depth + 1);
        let (open, items, close): (_, Vec<_>, _) = match value {
            Value::Array(items) if !items.is_empty() => {
                ('[', items.iter().map(inner).collect(), ']')
            }
            Value::Object(fields) if !fields.is_empty() => {
                let field = |(key, item)| format!("{}{}{}", json!(key), self.colon, inner(item));
                ('{', fields.iter().map(field).collect(), '}')
            }
            _ => {
                let float = value.as_f64().filter(|_| value.is_f64());
                return float.map_or_else(|| value.to_string(), python_float);
            }
        };
        let line = |depth| {
            self.indent.map(|width| format!("\n{}", " ".repeat(width * depth))).unwrap_or_default()
        };
        let items = items.join(&format!("{}{}", self.comma, line(depth + 1)));
        format!("{open}{}{items}{}{close}", line(depth + 1), line(depth))
    }
}

/// Rust turns to exponents where Python does, but Python gives them a sign and two digits.
fn python_float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
        Some((digits, Ok(exponent))) => format!("{digits}e{exponent:+03}"),
        _ => text,
    }
}

fn escape_to_ascii(json: &str) -> String {
    let escape = |unit| match u8::try_from(unit) {
        Ok(byte @ ..=b'~') => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
