//! Code that serves one built-in crew only: `react`, `plc` and `vision`.

pub mod plc_syntax;
pub mod react_components;
pub mod vision_inspections;
