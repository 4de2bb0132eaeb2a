// Past runs: their list, and the report of one.

import { badge, field, get, make, part, say } from './common.mjs';

/** @typedef {{id: string, started: string, status: string, crew: string, title: string}} Run */

const ROWS_AT_A_TIME = 50;
/** @type {Run[]} */
let runs = [];

/** @param {Run} run */
function row({ id, started, status, crew, title }) {
  return make('a', { href: `#runs/${id}` }, badge(status), make('span', { className: 'title' }, title), make('span', { className: 'aside' }, `${crew} · ${started}`));
}

/** @param {number} limit */
function draw(limit) {
  const words = field('filter').value.toLowerCase().split(/\s+/);
  const found = runs.filter((run) => words.every((word) => Object.values(run).join(' ').toLowerCase().includes(word)));
  const shown = found.slice(0, limit);
  part('rows').replaceChildren(...shown.map(row));
  part('more').hidden = shown.length === found.length;
  say(part('count'), runs.length ? `${shown.length} of ${found.length}` : 'There are no runs yet.');
}

export async function showRuns() {
  runs = await get('runs');
  draw(ROWS_AT_A_TIME);
}

/** @param {string} id */
export async function showReport(id) {
  part('report').replaceChildren();
  // The server's own template made this, and escaped all that is in it.
  const { html } = await get(`runs/${encodeURIComponent(id)}`);
  if (location.hash === `#runs/${id}`) part('report').innerHTML = html;
}

part('filter').addEventListener('input', () => draw(ROWS_AT_A_TIME));
part('more').addEventListener('click', () => {
  const shown = part('rows').childElementCount;
  draw(shown + ROWS_AT_A_TIME);
  part('rows').querySelectorAll('a')[shown].focus();
});
