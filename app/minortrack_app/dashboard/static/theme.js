// The style sheet's colours, for what is painted on a canvas.

export const darkness = matchMedia("(prefers-color-scheme: dark)");
export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** How many colours there are for the lines of one plot. */
export const N_SERIES = 6;
