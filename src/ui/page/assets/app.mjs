// Shows the view that the address names, and follows the server's news.

import { Refusal, attempt, badge, get, make, part, say } from './common.mjs';
import { showForm } from './form.mjs';
import { showReport, showRuns } from './history.mjs';
import { drawJob, showJob, shown } from './live.mjs';

/** Between two batches of news. Each costs a repaint, on the cores that the model is using. */
const PAUSE_MS = 1000;
const HIDDEN_PAUSE_MS = 5000;

/** @type {Record<string, (id: string) => Promise<void>>} */
const LOADERS = { new: showForm, runs: showRuns, report: showReport };

let following = new AbortController();
let drawnJobs = '';

/** Starts over from what is on show, with no pause. */
async function follow() {
  following.abort();
  const { signal } = (following = new AbortController());
  let revision = '';
  while (!signal.aborted) {
    try {
      const news = await get(`news?job=${shown.job}&entries=${shown.entries}${revision}`, { signal });
      if (signal.aborted) return;
      revision = `&revision=${news.revision}`;
      part('offline').toggleAttribute('hidden', true);
      drawNews(news);
    } catch (error) {
      if (signal.aborted) return;
      revision = '';
      say(part('offline'), error instanceof Refusal ? error.message : 'The connection is lost. Trying again…');
      part('offline').hidden = false;
    }
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? HIDDEN_PAUSE_MS : PAUSE_MS));
  }
}

/** @param {{jobs: import('./live.mjs').Job[], shown: import('./live.mjs').Detail | null}} news */
function drawNews({ jobs, shown: detail }) {
  if (shown.job) drawJob(jobs.find((it) => it.number === shown.job), detail);
  if (drawnJobs === JSON.stringify(jobs)) return;
  drawnJobs = JSON.stringify(jobs);

  const focused = document.querySelector('#jobs :focus')?.id;
  const links = jobs.map(({ number, title, status }) =>
    make('a', { id: `job-${number}`, href: `#jobs/${number}`, title }, make('span', { className: 'title' }, title), badge(status)),
  );
  part('jobs').replaceChildren(...links.reverse());
  links.find((it) => it.id === focused)?.focus();
  markCurrent();
  document.title = jobs.some((it) => it.status === 'waiting') ? 'Waiting for you · devcrew-local' : 'devcrew-local';
}

function markCurrent() {
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.getAttribute('href') === (location.hash || '#new') ? 'page' : null;
  }
}

async function route() {
  const [place, id] = location.hash.slice(1).split('/');
  const view = { jobs: 'live', runs: id ? 'report' : 'runs' }[place] ?? 'new';
  showJob(view === 'live' ? Number(id) || 0 : 0, follow);
  follow();
  markCurrent();
  for (const other of ['new', 'live', 'runs', 'report']) part(other).hidden = true;
  const { hash } = location;
  await attempt(async () => LOADERS[view]?.(id));
  if (hash !== location.hash) return;
  part(view).hidden = false;
  document.documentElement.scrollTop = 0;
  (view === 'new' ? part('goal') : part(view).querySelector('h1'))?.focus({ preventScroll: true });
}

addEventListener('hashchange', route);
document.addEventListener('visibilitychange', follow);
route();
