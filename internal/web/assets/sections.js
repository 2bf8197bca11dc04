// The summary, and the sections below the queues.
import { terms } from './detail.js';
import { h } from './dom.js';
import { count, duration, figure, maybe, name, plural, rate, visible } from './format.js';

const MOST_ROWS = 50;
const POOLS_SCOPE = 'Named pools, and the autoscalers that recently called this replica of the exporter. '
  + 'An autoscaler usually calls only one replica, so others may be listed on another.';

function card(title, ...body) {
  return h('section.card', { key: title, id: title.toLowerCase(), 'aria-label': title }, h('div.card-head', null, h('h2', null, title)), body);
}

const rest = (shown, total) => total > shown && h('p.more', null, `Showing ${count(shown)} of ${count(total)}.`);
const names = (list) => list.map((item, i) => [i > 0 && ', ', name(item)]);
const table = (labels, rows) => h('div.scrolls', { tabindex: 0 }, h('table.plain.words', null,
  h('thead', null, h('tr', null, labels.map((label) => h('th', { scope: 'col' }, label)))), h('tbody', null, rows)));

export function summaryView({ summary: { totals }, connections }, findings) {
  const problems = findings?.findings.length;
  const toFindings = () => document.getElementById('doctor').scrollIntoView();
  return [
    connections.filter((c) => !c.up).map((c) => h('p.problem', null, visible(c.error))),
    problems > 0 && h('p.notice', null, h('button.link', { type: 'button', onclick: toFindings }, `The doctor has ${plural(problems, 'finding')}`)),
    h('dl.figures', null,
      figure('Waiting', maybe(totals?.jobs.runnable, count), 'Jobs that a worker could start now'),
      figure('Work waiting', maybe(totals?.backlogSeconds, duration), 'How long one worker would take over them'),
      figure('Running', maybe(totals?.jobs.reserved, count)),
      figure('Delayed', maybe(totals?.jobs.delayed, count)),
      figure('Pushed', maybe(totals?.enqueuedPerSecond, rate)),
      figure('Finished', maybe(totals?.finishedPerSecond, rate))),
  ];
}

export function sectionsView(overview, findings) {
  const urgent = findings?.findings.length > 0;
  return [
    urgent && doctor(findings),
    card('Pools', overview.pools.map(pool), rest(overview.pools.length, overview.matchedPools), h('p.more', null, POOLS_SCOPE)),
    overview.horizon.length > 0 && card('Horizon', horizon(overview.horizon)),
    findings && !urgent && doctor(findings),
    card('Connections', table(['Name', 'Driver', 'Prefixes', 'State'], overview.connections.map(connection))),
  ];
}

function doctor({ findings, unchecked }) {
  const list = (all) => [all.slice(0, MOST_ROWS).map(finding), rest(MOST_ROWS, all.length)];
  const nothing = findings.length ? '' : 'No findings. ';
  return card('Doctor', list(findings), unchecked.length
    ? h('details.item', { key: 'unchecked' }, h('summary', null, h('span.text.faint', null, `${nothing}${plural(unchecked.length, 'check')} could not run.`)), list(unchecked))
    : nothing && h('p.empty', null, nothing));
}

function finding(f, i) {
  return h('details.item.finding', { key: `${f.name}/${i}` },
    h('summary', null, h('span.text', null,
      h('span.title', null, h('span.badge', { class: f.severity }, f.severity), h('b', null, f.name), f.connection && h('small', null, name(f.connection))),
      visible(f.saw))),
    h('p.faint', null, visible(f.why)),
    h('p.fix', null, h('b', null, 'Fix: '), visible(f.fix)));
}

function pool(p) {
  const { demand } = p;
  return h('details.item', { key: `${p.named}/${p.name}` },
    h('summary', null,
      h('span.text', null, h('b', null, name(p.name)), !p.refused && h('span.faint', null, ' serves ', names(p.queues))),
      demand
        ? h('span', null, h('span.faint', null, 'needs '), h('b', null, plural(demand.workers, 'worker')), demand.replicas !== demand.workers && h('span.faint', null, `, ${plural(demand.replicas, 'replica')}`))
        : h('span.badge', { class: p.refused ? 'error' : 'unknown' }, p.refused ? 'Refused' : 'Unknown')),
    demand ? terms(demand) : h('p', null, visible(p.error)));
}

function horizon(installations) {
  const row = (prefix, supervisor, master, queues, processes, state) =>
    h('tr', null, h('th', { scope: 'row' }, supervisor, h('small', null, name(prefix), master && [' · ', name(master)])), [queues, processes, state].map((cell) => h('td', null, cell)));
  const rows = installations.flatMap(({ prefix, masters, supervisors }) => [
    ...(masters.length ? [] : [row(prefix, 'No master is running', '', '', '', h('span.badge.error', null, 'Stopped'))]),
    ...masters.flatMap((m) => m.missingSupervisors.map((missing) => row(prefix, name(missing), m.name, '', '', h('span.badge.error', null, 'Missing')))),
    ...supervisors.map((s) => row(prefix, name(s.name), s.master, names(s.queues), `${count(s.processes)} of ${count(s.maxProcesses)}`,
      h('span.badge', { class: s.paused ? 'paused' : 'ok' }, s.paused ? 'Paused' : 'Running'))),
  ]);
  return [table(['Supervisor', 'Queues', 'Processes', 'State'], rows.slice(0, MOST_ROWS)), rest(MOST_ROWS, rows.length)];
}

function connection(c) {
  const notes = [
    c.up && !c.discovered && 'Still searching for queues.',
    c.skippedQueues > 0 && `${plural(c.skippedQueues, 'queue')} past the limit, and not followed.`,
    ...Object.entries(c.warnings ?? {}).map(([source, error]) => `${source}: ${error}`),
  ];
  return h('tr', { key: c.name },
    h('th', { scope: 'row' }, name(c.name)),
    h('td', null, c.driver),
    h('td', null, names(c.prefixes.filter(Boolean).slice(0, MOST_ROWS))),
    h('td', null, h('span.badge', { class: c.up ? 'ok' : 'error' }, c.up ? 'Up' : 'Down'), notes.map((note) => note && h('small', null, visible(note)))));
}
