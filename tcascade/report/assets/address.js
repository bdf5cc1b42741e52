const ADDRESS_KEYS = ["topic", "era", "node", "probability", "edges", "zoom"];
// Browsers limit the rate of history updates, so continuous changes are written after this delay.
const HISTORY_WRITE_DELAY_MS = 120;

/**
 * The page's state, stored in the URL fragment, as in #network&topic=false&node=237.
 * Each history entry also stores its scroll position, so that Back, Forward and a reload restore it.
 */
class Address {
  /** `onRender(state)` redraws the page, `onNavigate()` follows it after a user's action, and `onWrite()` follows a URL change. */
  constructor({onRender, onNavigate, onWrite}) {
    Object.assign(this, {onRender, onNavigate, onWrite});
    this.state = Address.parseFragment();
    this.scroller = new Scroller();
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => this.restore());
    // A browser may scroll to the fragment or reset the form controls after the scripts have run.
    addEventListener("pageshow", () => this.restore());
    addEventListener("scroll", () => this.scheduleWrite());
  }

  static parseFragment() {
    const parameters = new URLSearchParams(location.hash.slice(1)), [firstKey] = parameters.keys();
    const state = Object.fromEntries(ADDRESS_KEYS.map(key => [key, parameters.get(key) || null]));
    return {...state, section: byId(firstKey)?.matches("section") ? firstKey : null};
  }

  formatFragment(changes = {}) {
    const state = {...this.state, ...changes};
    const parameters = new URLSearchParams(ADDRESS_KEYS.filter(key => state[key] != null).map(key => [key, state[key]]));
    return "#" + [state.section, parameters.toString()].filter(Boolean).join("&");
  }

  /** Render the current history entry, at its stored scroll position or else at its section. */
  restore() {
    clearTimeout(this.writeTimer);
    this.state = Address.parseFragment();
    this.onRender(this.state);
    if (history.state?.position) this.scroller.restorePosition(history.state.position);
    else this.scroller.scrollToSection(this.state.section);
    this.writeEntry();
  }

  /**
   * Apply `changes` as a new history entry, or with `replace` to the current one. With `scroll`, go to the top of
   * the new section. Otherwise that section stays still in the viewport, even if the content above it resizes.
   */
  navigate(changes, {replace = false, scroll = false} = {}) {
    this.flush();
    const fragment = this.formatFragment(changes);
    if (!replace && fragment !== this.formatFragment()) history.pushState(null, "", fragment);
    this.state = {...this.state, ...changes};
    const position = this.scroller.getPosition(this.state.section);
    this.onRender(this.state);
    this.onNavigate();
    if (scroll) this.scroller.scrollToSection(this.state.section);
    else this.scroller.restorePosition(position);
    this.writeEntry();
  }

  /** Record `changes` that the page already shows, with no new history entry. */
  update(changes) {
    this.state = {...this.state, ...changes};
    this.scheduleWrite();
  }

  scheduleWrite() {
    clearTimeout(this.writeTimer);
    this.writeTimer = setTimeout(() => this.flush(), HISTORY_WRITE_DELAY_MS);
  }

  /** Write pending changes, including the section that the user has scrolled to. */
  flush() {
    if (this.scroller.hasUserScrolled()) this.state = {...this.state, section: this.scroller.findCurrentSection()};
    this.writeEntry();
  }

  writeEntry() {
    clearTimeout(this.writeTimer);
    this.scroller.markPosition();
    const entry = {position: this.scroller.getPosition(this.state.section)}, fragment = this.formatFragment();
    if (fragment !== (location.hash || "#") || JSON.stringify(entry) !== JSON.stringify(history.state)) {
      history.replaceState(entry, "", fragment);
    }
    this.onWrite();
  }
}
