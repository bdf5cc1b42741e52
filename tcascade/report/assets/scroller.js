// The current section is the one at this fraction of the viewport's height.
const READING_LINE = 0.3;

/** Reads and sets the scroll position relative to a section, so that it survives changes of the content above. */
class Scroller {
  constructor() {
    this.sections = [...document.querySelectorAll("section")];
    this.markPosition();
    const nav = document.querySelector("nav");
    const publishNavHeight = () => document.documentElement.style.setProperty("--nav-height", `${nav.offsetHeight}px`);
    publishNavHeight();
    new ResizeObserver(publishNavHeight).observe(nav);
  }

  markPosition() { this.markedScrollY = scrollY; }

  hasUserScrolled() { return Math.abs(scrollY - this.markedScrollY) >= 1; }

  /** The id of the section at the reading line, or null at the top of the page. */
  findCurrentSection() {
    if (scrollY < 1) return null;
    return this.sections.findLast(section => section.getBoundingClientRect().top <= READING_LINE * innerHeight)?.id ?? null;
  }

  getPosition(sectionId) {
    const anchor = byId(sectionId) ?? this.sections[0];
    return {anchorId: anchor.id, offset: anchor.getBoundingClientRect().top};
  }

  restorePosition({anchorId, offset}) {
    const distance = (byId(anchorId)?.getBoundingClientRect().top ?? offset) - offset;
    if (Math.abs(distance) >= 1) scrollBy(0, distance);
  }

  scrollToSection(sectionId) {
    if (sectionId === null) scrollTo(0, 0);
    else byId(sectionId).scrollIntoView();
  }
}
