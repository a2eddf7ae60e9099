// The last value of a window less its first.
function main() {
  this.init = function () { this.first = null; };
  this.accumulate = function (value) {
    if (this.first === null) this.first = value;
    this.last = value;
  };
  this.computeResult = function () { return this.last - this.first; };
}
