// The form for a new run. What is typed outlives a reload.

import { attempt, field, get, make, part, post, say } from './common.mjs';

/** @typedef {{name: string, description: string, works_on_project: boolean, inputs: string[]}} Crew */

const FIELDS = ['goal', 'crew', 'model', 'folder', 'check'];
const form = /** @type {HTMLFormElement} */ (part('new'));
/** @type {Crew[]} */
let crews = [];

const draft = () => JSON.parse(sessionStorage.getItem('draft') ?? '{}');
const keep = () => sessionStorage.setItem('draft', JSON.stringify(request()));

function request() {
  const inputs = [...part('inputs').querySelectorAll('input')].map((it) => [it.name, it.value]);
  return { ...Object.fromEntries(FIELDS.map((id) => [id, field(id).value])), inputs: Object.fromEntries(inputs.filter((it) => it[1])) };
}

function describeCrew() {
  const crew = crews.find((it) => it.name === field('crew').value);
  if (!crew) return;
  say(part('about-crew'), crew.description);
  say(part('about-folder'), crew.works_on_project ? 'Project folder' : 'New folder (optional)');
  field('folder').placeholder = crew.works_on_project ? 'Where devcrew-local ui was started' : 'output, or the next free output-N';
  const input = (/** @type {string} */ name) => make('label', {}, name, make('input', { name, value: draft().inputs?.[name] ?? '' }));
  part('inputs').replaceChildren(...crew.inputs.map(input));
}

export async function showForm() {
  /** @type {{crews: Crew[], models: [string, boolean][], model: string | null}} */
  const choices = await get('choices');
  const kept = draft();
  crews = choices.crews;
  part('crew').replaceChildren(...crews.map(({ name }) => make('option', { value: name }, name)));
  part('model').replaceChildren(
    make('option', { value: '' }, choices.model ?? 'The best on this machine'),
    ...choices.models
      .filter(([name]) => name !== choices.model)
      .map(([name, isHere]) => make('option', { value: name }, isHere ? name : `${name} (to download)`)),
  );
  for (const id of FIELDS) field(id).value = kept[id] ?? field(id).value;
  describeCrew();
}

part('crew').addEventListener('change', describeCrew);
form.addEventListener('input', keep);
form.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) part('start').click();
});
form.addEventListener('submit', async (event) => {
  event.preventDefault();
  field('start').disabled = true;
  await attempt(async () => {
    location.hash = `jobs/${(await post('jobs', request())).job}`;
  });
  field('start').disabled = false;
});
