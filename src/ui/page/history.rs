//! Past runs for the page: their list, their reports and their files.

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Site;
use super::job::title;
use super::replies::{Json, Refusal, aside, download};
use super::routes::Shared;
use crate::crew::Kept;
use crate::event::Host;
use crate::text::{local_time, printable_line};
use crate::ui::report::html;

#[derive(Serialize)]
pub struct Row {
    id: String,
    started: String,
    status: String,
    crew: String,
    title: String,
}

pub async fn list(State(site): Shared) -> Result<Json<Vec<Row>>, Refusal> {
    let row = |run: &Kept| {
        Ok(Row {
            id: printable_line(&run.id),
            started: local_time(run.started),
            status: run.status.to_string(),
            crew: printable_line(run.order.crew_name()),
            title: title(&run.masker.mask(&run.order.requirement), run.order.crew_name()),
        })
    };
    aside(move || Kept::all(&site.runs, &Host::silent()).iter().map(row).collect()).await.map(Json)
}

/// In JSON, so that no address gives a report as a page.
pub async fn show(State(site): Shared, Path(id): Path<String>) -> Result<Json<Value>, Refusal> {
    aside(move || Ok(Json(json!({"html": html::fragment(&find(&site, &id)?.account()?)?})))).await
}

pub async fn report(State(site): Shared, Path(id): Path<String>) -> Result<Response, Refusal> {
    aside(move || {
        let account = find(&site, &id)?.account()?;
        Ok(download(&format!("run-{}.html", account.id), html::document(&account)?.into()))
    })
    .await
}

#[derive(Deserialize)]
pub struct Wanted {
    path: String,
}

pub async fn file(
    State(site): Shared,
    Path(id): Path<String>,
    Query(Wanted { path }): Query<Wanted>,
) -> Result<Response, Refusal> {
    aside(move || {
        let name = path.rsplit('/').next().unwrap_or_default();
        Ok(download(name, find(&site, &id)?.file(&path)?))
    })
    .await
}

fn find(site: &Site, id: &str) -> Result<Kept> {
    Kept::with_id(&site.runs, id)
}
