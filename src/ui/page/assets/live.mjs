// One run as it goes on: its stream, and the question that it waits on.

import { attempt, badge, field, make, part, post, say } from './common.mjs';

/**
 * @typedef {{number: number, title: string, status: string, ended: boolean}} Job
 * @typedef {{serial: number, text: string, always: boolean, notes: boolean}} Question
 * @typedef {{entries: {text?: string, html?: string}[], count: number, progress: [string, number] | null, question: Question | null}} Detail
 */

/** A double click must not also answer the question that comes next. */
const SETTLING_MS = 400;
/** Within this distance of the end, the window follows the stream. */
const FOLLOWING_PX = 120;

/** The job on show, how many of its entries are, and which of its questions. */
export const shown = { job: 0, entries: 0, question: 0 };
const stream = part('stream');
/** Asks the server for news at once. */
let refresh = () => {};

/** @param {number} job @param {() => void} onAction */
export function showJob(job, onAction) {
  Object.assign(shown, { job, entries: 0, question: 0 });
  refresh = onAction;
  stream.replaceChildren();
  part('question').hidden = true;
}

/** @param {Job | undefined} job @param {Detail | null} detail */
export function drawJob(job, detail) {
  say(part('title'), job?.title ?? 'That run has left the queue. Look among the past runs.');
  badge(job?.status ?? 'gone', part('status'));
  part('cancel').toggleAttribute('hidden', job?.ended ?? true);
  if (!job || !detail) return;

  const page = document.documentElement;
  const isFollowing = page.scrollHeight - page.scrollTop - page.clientHeight < FOLLOWING_PX;
  detail.entries.forEach(append);
  shown.entries = detail.count;
  const step = detail.progress && `${detail.progress[0]}: ${detail.progress[1]}%`;
  say(part('progress'), job.status === 'queued' ? 'Waiting for the runs before it.' : (step ?? ''));
  ask(detail.question);
  if (isFollowing) page.scrollTop = page.scrollHeight;
}

/** @param {Detail['entries'][number]} entry */
function append({ text, html }) {
  // The server's own template made this, and escaped all that is in it.
  if (html) return stream.insertAdjacentHTML('beforeend', html);
  if (!text) return;
  if (!stream.lastElementChild?.matches('.reply')) stream.append(make('pre', { className: 'card prose reply' }));
  stream.lastElementChild?.append(text);
}

/** @param {Question | null} question */
function ask(question) {
  part('question').toggleAttribute('hidden', !question);
  if (!question || question.serial === shown.question) return;
  shown.question = question.serial;
  say(part('asked'), question.text);
  part('always').hidden = !question.always;
  part('revise').hidden = !question.notes;
  field('notes').value = '';
  field('answers').disabled = true;
  setTimeout(() => (field('answers').disabled = false), SETTLING_MS);
  // Not on a button, where a stray key would answer.
  part('question').focus({ preventScroll: true });
}

/** @param {string} verb @param {object} [body] */
async function act(verb, body) {
  await attempt(() => post(`jobs/${shown.job}/${verb}`, body));
  refresh();
}

/** @param {string | {notes: string}} answer */
const reply = (answer) => act('answer', { question: shown.question, answer });

for (const id of ['yes', 'always', 'no']) part(id).addEventListener('click', () => reply(id));
part('cancel').addEventListener('click', () => act('cancel'));
part('revise').addEventListener('submit', (event) => {
  event.preventDefault();
  reply({ notes: field('notes').value });
});
