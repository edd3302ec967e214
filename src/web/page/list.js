// @ts-check
// A scrolling list of rows of one height, of which only those in view exist.

import { clamp } from "./common.js";
import { setChildren } from "./redraw.js";

const ROW_HEIGHT = 36;
/** Browsers limit an element's height, so a longer list is squeezed into this one. */
const MAX_HEIGHT = 8_000_000;
/** This much at each end is never squeezed, so that the wheel reaches the first and last rows. */
const EDGE = 40_000;
const SPARE_ROWS = 12;

/** Maps a distance on a track of length `from` to one of length `to`. @param {number} at @param {number} from @param {number} to */
function rescale(at, from, to) {
  if (from === to || at <= EDGE) return at;
  if (at >= from - EDGE) return to - (from - at);
  return EDGE + ((at - EDGE) * (to - 2 * EDGE)) / (from - 2 * EDGE);
}

export class VirtualList {
  length = 0;
  /** Whether it stays at its end as rows are added. */
  isFollowing = false;
  /** How far down the whole list the view begins, in pixels. */
  #offset = 0;
  /** The scroll position that stands for that offset. */
  #top = 0;

  /**
   * @param {HTMLElement} box the element that scrolls
   * @param {HTMLElement} track its child, which has the list's height and holds the rows' parent
   * @param {(first: number, end: number) => HTMLElement[]} draw gives the rows with these indexes
   */
  constructor(box, track, draw) {
    this.box = box;
    this.track = track;
    this.draw = draw;
    box.addEventListener("scroll", () => this.render(), { passive: true });
    box.addEventListener("scrollend", () => this.#moveTo(this.#offset));
  }

  /** The height in which rows are seen, below the heading. */
  get #viewHeight() {
    return Math.max(0, this.box.clientHeight - this.track.offsetTop);
  }

  get #maxOffset() {
    return Math.max(0, this.length * ROW_HEIGHT - this.#viewHeight);
  }

  get #maxTop() {
    return Math.max(0, Math.min(this.length * ROW_HEIGHT, MAX_HEIGHT) - this.#viewHeight);
  }

  get isAtEnd() {
    return this.#offset >= this.#maxOffset - 2;
  }

  get rowsInView() {
    return Math.floor(this.#viewHeight / ROW_HEIGHT);
  }

  get firstInView() {
    return Math.floor(this.#offset / ROW_HEIGHT);
  }

  /** @param {number} length @param {number} shift how many places the rows in view have moved */
  setLength(length, shift) {
    this.#readScroll();
    const hasShrunk = length < this.length;
    this.length = length;
    this.track.style.height = `${Math.min(length * ROW_HEIGHT, MAX_HEIGHT)}px`;
    if (hasShrunk || shift) this.#moveTo(this.#offset + shift * ROW_HEIGHT);
    this.render();
  }

  /** Scrolls a row into view. One that is far off comes to the middle. @param {number} index */
  reveal(index) {
    this.#readScroll();
    this.isFollowing = false;
    const [lowest, highest] = [(index + 1) * ROW_HEIGHT - this.#viewHeight, index * ROW_HEIGHT];
    const nearest = Math.max(lowest, Math.min(highest, this.#offset));
    this.#moveTo(Math.abs(nearest - this.#offset) > 2 * ROW_HEIGHT ? (lowest + highest) / 2 : nearest);
    this.render();
  }

  follow() {
    this.#readScroll();
    this.isFollowing = true;
    this.render();
  }

  render() {
    this.#readScroll();
    if (this.isFollowing) this.#moveTo(this.#maxOffset);
    const { firstInView } = this;
    const first = Math.max(0, firstInView - SPARE_ROWS);
    const wanted = this.draw(first, Math.min(this.length, firstInView + this.rowsInView + SPARE_ROWS));
    const parent = /** @type {HTMLElement} */ (this.track.firstElementChild);
    parent.style.top = `${this.#top + first * ROW_HEIGHT - this.#offset}px`;
    // A row that stays is not touched, so that a click or a selection on it survives.
    setChildren(parent, wanted);
  }

  /** @param {number} offset */
  #moveTo(offset) {
    this.#offset = clamp(offset, this.#maxOffset);
    const top = Math.round(rescale(this.#offset, this.#maxOffset, this.#maxTop));
    if (Math.abs(this.box.scrollTop - top) >= 1) this.box.scrollTop = top;
    this.#top = this.box.scrollTop;
  }

  /** Takes in any scrolling by the reader. A step of the wheel moves as far as in a short list. */
  #readScroll() {
    const step = this.box.scrollTop - this.#top;
    if (!step) return;
    this.#top += step;
    const isStep = Math.abs(step) < 4 * this.box.clientHeight && this.#top > EDGE && this.#top < this.#maxTop - EDGE;
    this.#offset = clamp(isStep ? this.#offset + step : rescale(this.#top, this.#maxTop, this.#maxOffset), this.#maxOffset);
    this.isFollowing = this.isAtEnd;
  }
}
