// Drives the page as a user would. browser.rs starts the servers, and gives the facts as JSON.

const assert = require('node:assert/strict');
const { readFileSync } = require('node:fs');
const { chromium } = require('playwright-core');

const facts = JSON.parse(process.argv[2]);

async function start(page, address, crew, goal) {
  await page.goto(address);
  await page.getByLabel('Crew', { exact: true }).selectOption(crew);
  await page.getByLabel('Goal').fill(goal);
}

async function change(page, { address, goal, check, text }) {
  await start(page, address, 'change', goal);
  await page.getByLabel('Your check').fill(check);
  await page.reload();
  // Unlike a key, a click waits for the form to be shown.
  await page.getByLabel('Goal').click();
  await page.keyboard.press('Control+Enter');

  const question = page.locator('#question');
  await question.getByText('Accept this plan?').waitFor();
  await page.getByRole('button', { name: 'Approve' }).click();
  await question.getByText('Apply this to').waitFor();
  const stream = await page.locator('#stream').innerText();
  assert.match(stream, /-\s+return 0\s+\+\s+return 1/);

  await page.reload();
  await question.getByText('Apply this to').waitFor();
  assert.equal(await page.locator('#stream').innerText(), stream);

  await page.route('**/api/**', (route) => route.abort());
  await page.locator('#yes:enabled').waitFor();
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.getByText('The connection is lost').waitFor();
  await page.unroute('**/api/**');
  await page.getByText('The connection is lost').waitFor({ state: 'hidden' });
  assert.equal(await page.locator('#stream').innerText(), stream);
  await page.keyboard.press('Enter');

  await page.getByRole('link', { name: 'Open the report' }).click();
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByLabel('Download a.py').click()]);
  assert.equal(download.suggestedFilename(), 'a.py');
  assert.equal(readFileSync(await download.path(), 'utf8'), text);
}

async function hostile(page, { address, reply, name }) {
  const shows = async (...texts) => {
    for (const text of texts) {
      const spelled = text.replace('\x1b', '\\u{1b}').replace('\u202e', '\\u{202e}');
      await page.locator('main').getByText(spelled).filter({ visible: true }).first().waitFor();
    }
    assert.equal(await page.locator('main :is(img, script)').count(), 0);
  };
  await start(page, address, 'hostile', reply);
  await page.getByRole('button', { name: 'Start' }).click();
  await shows(reply, name);
  await page.getByRole('link', { name: 'Open the report' }).waitFor();
  await page.getByRole('link', { name: 'Past runs' }).click();
  await shows(reply);
  await page.locator('#rows a').first().click();
  await page.getByRole('heading', { name: 'Files' }).waitFor();
  await shows(reply, name);
}

async function main() {
  const browser = await chromium.launch({ executablePath: facts.chromium, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const page = await browser.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    await change(page, facts.change);
    await hostile(page, facts.hostile);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}

main();
