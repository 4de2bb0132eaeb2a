//! Code that serves one built-in crew only: `react`, `plc` and `vision`.

pub mod react_components;
pub mod structured_text;
pub mod vision_inspections;
