// Draws clouds on 2-D canvases: a browser allows few WebGL ones, and on some machines none.

const FIRST_CAMERA = { turn: -0.96, tilt: 0.44 };

/** Return x, y and z of points `start` to `end`, from base 64 with a signed byte a coordinate. */
function decodeCloud(text, start, end) {
  return Int8Array.from(atob(text.slice(4 * start, 4 * end)), (byte) => byte.charCodeAt(0));
}

/** Draw each point as a ball that is lit from above, and darker the farther it is. */
function drawCloud(canvas, cloud, colour, { turn, tilt }) {
  const side = canvas.width;
  const image = new ImageData(side, side);
  const depths = new Float32Array(side * side).fill(-Infinity);
  const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const radius = side * Math.min(0.025, 0.55 / Math.sqrt(cloud.length / 3));
  const scale = (side / 2 - radius - 1) / 128;
  for (let i = 0; i < cloud.length; i += 3) {
    const right = cloud[i] * Math.cos(turn) + cloud[i + 2] * Math.sin(turn);
    const front = cloud[i + 2] * Math.cos(turn) - cloud[i] * Math.sin(turn);
    const up = cloud[i + 1] * Math.cos(tilt) - front * Math.sin(tilt);
    const near = cloud[i + 1] * Math.sin(tilt) + front * Math.cos(tilt);
    const [x, y] = [side / 2 + right * scale, side / 2 - up * scale];
    for (let row = Math.ceil(y - radius); row < y + radius; row++) {
      for (let column = Math.ceil(x - radius); column < x + radius; column++) {
        const across = (column - x) / radius;
        const down = (row - y) / radius;
        const bulge = Math.sqrt(1 - across * across - down * down); // NaN beside the ball
        const depth = near * scale + bulge * radius;
        const pixel = row * side + column;
        if (!(depth > depths[pixel])) continue;
        depths[pixel] = depth;
        const light = 0.65 + 0.4 * bulge - 0.2 * down - 0.1 * across + near / 230;
        for (let channel = 0; channel < 3; channel++) {
          image.data[4 * pixel + channel] = (0.85 * rgb[channel] + 38) * light;
        }
        image.data[4 * pixel + 3] = 255;
      }
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}
