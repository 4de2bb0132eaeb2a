// Talking to the server, and the few things that every view does to the document.

/** The server said no, as against not answering. */
export class Refusal extends Error {}

/**
 * Paths are relative, so each request carries the token that is in the page's address.
 * @param {string} path
 * @param {RequestInit} [options]
 */
export async function get(path, options) {
  const response = await fetch(`api/${path}`, options);
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

/** @param {string} path @param {object} body */
export function post(path, body = {}) {
  const headers = { 'content-type': 'application/json' };
  return get(path, { method: 'POST', headers, body: JSON.stringify(body) });
}

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (part(id));

/**
 * Strings among the children become text, never markup.
 * @param {string} tag
 * @param {Record<string, string>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElement}
 */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Leaves an element alone if it says that already, which spares the browser a repaint.
 * @param {HTMLElement} element @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} status */
export function badge(status, element = make('span', { className: 'badge' })) {
  say(element, status);
  if (element.dataset.status !== status) element.dataset.status = status;
  return element;
}

/**
 * Does what the user asked for, and shows why if it fails.
 * @param {() => Promise<unknown>} action
 */
export async function attempt(action) {
  const problem = part('problem');
  problem.hidden = true;
  try {
    await action();
  } catch (error) {
    say(problem, error instanceof Refusal ? error.message : `That did not work: ${error}. Is devcrew-local ui still running?`);
    problem.hidden = false;
  }
}
