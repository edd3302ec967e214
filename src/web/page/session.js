// @ts-check
// Keeps the diagram and the panel in step with the reader's view, and with the server.

import { readAddress, writeAddress } from "./address.js";
import { Restarted, ask, byId, explain, hasStatus, server, setText } from "./common.js";
import { Detail } from "./detail.js";
import { fetchPlace, selection } from "./feed.js";
import { showFilterProblem, showForgotten, showStatus, showSummary, showSwitches } from "./header.js";
import { Panels } from "./panels.js";
import { Diagram } from "./traffic.js";

/** @import { View } from "./address.js" */
/** @import { State } from "./header.js" */

/** Ways to show a hidden message, mildest first, and how each is told. @type {[Partial<View>, string][]} */
const WIDENINGS = [
  [{}, ""],
  [{ housekeeping: true }, "Housekeeping is now shown"],
  [{ thread: 0 }, "All conversations are now shown"],
  [{ thread: 0, filter: "" }, "The search was cleared"],
  [{ thread: 0, filter: "", housekeeping: true }, "Everything is now shown"],
];

export class Session {
  view = readAddress().view;
  detail = new Detail();
  panels = new Panels();
  diagram = new Diagram(() => this.#fill());
  /** @type {?State} */
  #state = null;
  /** The last number that a paused page shows. @type {?number} */
  #until = null;
  /** The last filter that was refused. While it is in the box, the one before it holds. @type {?string} */
  #refused = null;
  #accepted = "";
  #isFilling = false;
  #queue = Promise.resolve();

  get #query() {
    return selection(this.view.filter === this.#refused ? { ...this.view, filter: this.#accepted } : this.view, this.#until);
  }

  /** Runs the steps that move the diagram one after another, since each may wait for rows. @param {() => unknown} step */
  inTurn(step) {
    this.#queue = this.#queue.then(step).then(() => {}, (error) => this.report(error));
    return this.#queue;
  }

  /** @param {unknown} error */
  report(error) {
    if (error instanceof Restarted) return showStatus(this.#until === null ? "restarted" : "paused; the facilitator has restarted", "warning");
    const needsToken = hasStatus(error, 401);
    showStatus(needsToken ? "not signed in" : explain(error), "problem");
    const isNew = needsToken && byId("login").hidden;
    byId("login").hidden = !needsToken;
    if (isNew) byId("token").focus();
    byId("empty").hidden = true;
    setText("login-problem", sessionStorage.getItem("token") ? explain(error) : "");
  }

  /** Fetches the counts and the open panel. A new run starts the page afresh, unless it is paused. */
  async followState() {
    const state = await ask("state");
    if (byId("login").contains(document.activeElement)) byId("traffic").focus();
    byId("login").hidden = true;
    if (state.run !== server.run && this.#until === null) return this.inTurn(() => this.#begin(state));
    if (state.run === server.run) this.panels.count(state);
    showForgotten(state.forgotten);
    if (state.file) return this.followTraffic();
    await Promise.all([this.detail.refresh(), this.panels.refresh()]);
  }

  get isLive() {
    return !!this.#state && !this.#state.file;
  }

  followTraffic() {
    return this.inTurn(() => this.#select((query) => (this.diagram.query ? this.diagram.update(query) : this.#locate(query))));
  }

  /** Shows what the address says. */
  async restore() {
    const { view, isStale } = readAddress();
    byId("filter").value = view.filter;
    await this.#show(view, isStale ? "kqml has restarted, and the chosen message was from before the restart." : "");
    await this.#select((query) => this.#locate(query));
  }

  /** @param {Partial<View>} changes @param {string} [kind] as for `writeAddress` @param {string} [notice] */
  async change(changes, kind = "", notice = "") {
    const [view, before] = [{ ...this.view, ...changes }, this.#query];
    if (kind !== "typing" && view.filter !== this.view.filter) byId("filter").value = view.filter;
    writeAddress(view, kind);
    await this.#show(view, notice);
    if (changes.message) await this.#select((query) => this.diagram.reveal(query, view.message));
    else if (this.#query !== before) await this.#select((query) => this.#locate(query));
  }

  /** Chooses a message, and takes away whatever hides its row. @param {number} message */
  async jump(message) {
    if (this.#until !== null) this.#until = Math.max(this.#until, message);
    for (const [changes, words] of WIDENINGS) {
      const place = await fetchPlace(selection({ ...this.view, ...changes }, this.#until), message).catch((error) => {
        // A bad filter, or a conversation that has gone, hides every row.
        if (!hasStatus(error, 400) && !hasStatus(error, 404)) throw error;
      });
      if (place?.is_shown) return this.change({ ...changes, message, tab: "message" }, "", words && `${words}, to reveal message ${message}. Back undoes that.`);
    }
    return this.change({ message, tab: "message" });
  }

  /** Chooses the message that is `step` rows on. @param {number} step */
  async move(step) {
    const message = await this.diagram.neighbour(step);
    if (message) await this.change({ message, tab: "message" }, "keys");
    if (step === Infinity && this.isLive) this.diagram.list.follow();
  }

  togglePause() {
    if (!this.isLive) return;
    this.#until = this.#until === null ? this.diagram.block.last : null;
    showSwitches(this.view, this.#until !== null);
  }

  /** @param {State} state */
  async #begin(state) {
    [this.#state, server.run] = [state, state.run];
    byId("compose").hidden = byId("pause").hidden = this.diagram.isFile = !!state.file;
    document.title = state.file ? `${state.file.title} · kqml` : "kqml traffic";
    this.diagram.clear();
    this.panels.clear();
    this.panels.count(state);
    await this.detail.choose(0);
    await this.restore();
    await this.panels.refresh();
  }

  /** Shows a view everywhere but in the diagram's rows. @param {View} view @param {string} notice */
  async #show(view, notice) {
    this.view = view;
    this.diagram.chosen = view.message;
    showSwitches(view, this.#until !== null);
    setText("notice", notice);
    this.detail.choose(view.message);
    await this.panels.open(view.tab, view.message);
  }

  /** Shows a new selection at the chosen message, if it has that. @param {string} query */
  async #locate(query) {
    const { message } = this.view;
    if (message && (await fetchPlace(query, message)).is_shown) await this.diagram.reveal(query, message);
    else await this.diagram.open(query);
  }

  /** Has `load` fetch the view's rows, and says how that went. @param {(query: string) => Promise<void>} load */
  async #select(load) {
    const { filter } = this.view;
    if (!this.#state) return;
    try {
      await load(this.#query);
    } catch (error) {
      if (!hasStatus(error, 400)) throw error;
      this.#refused = filter;
      showFilterProblem(error.message);
    }
    if (filter === this.#refused) return showStatus("the filter has a mistake", "problem");
    [this.#accepted, this.#refused] = [filter, null];
    showFilterProblem("");
    showSummary(this.#state, this.view, this.diagram.block, this.#until !== null);
  }

  /** Fetches the rows that the reader has scrolled to. */
  #fill() {
    if (this.#isFilling) return;
    this.#isFilling = true;
    this.inTurn(async () => {
      const { firstInView } = this.diagram.list;
      await this.diagram.update(this.diagram.query).finally(() => (this.#isFilling = false));
      if (this.diagram.list.firstInView !== firstInView) this.diagram.list.render();
    });
  }
}
