// A clicked link carries no sign-in, so the console signs the visitor in and shows the waterfall.
// The server cannot redirect there itself: it is never told the span, which is in the fragment.

const token = location.pathname.split("/").at(-1);
const span = location.hash.match(/^#span-(\d+)$/)?.[1];
location.replace(`../#/waterfalls/${token}${span ? `?span=${span}` : ""}`);
