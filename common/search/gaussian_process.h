// Gaussian process regression with a Matérn 5/2 kernel (Rasmussen and Williams, 2006, algorithm 2.1).
#pragma once

#include <vector>

namespace trawl {

class GaussianProcess {
 public:
  using Vector = std::vector<double>;

  struct Observation {
    // Each coordinate is from 0 to 1, or the number of a category.
    Vector place;
    double value = 0;
    // The standard error of the value.
    double noise = 0;
  };

  struct Belief {
    double mean = 0;
    double deviation = 0;

    double expected_gain_over(double value) const;
  };

  // For each coordinate, whether it is a category: any two of those are equally far apart.
  explicit GaussianProcess(std::vector<bool> is_category);

  // With `tune`, it first moves each length scale towards what makes the observations likeliest.
  void fit(std::vector<Observation> observations, bool tune);
  Belief predict(const Vector& place) const;

 private:
  double similarity(const Vector& one, const Vector& other) const;
  // Returns the log of the marginal likelihood, times the prior of the scales.
  double factorise();
  void solve_lower(Vector& values) const;

  std::vector<bool> is_category_;
  Vector scales_;
  // How much of the variance no neighbour explains.
  double roughness_ = 0.01;
  std::vector<Observation> observations_;
  double mean_ = 0;
  double deviation_ = 1;
  // The rows of the covariance's Cholesky factor, and the standardised values solved against it.
  std::vector<Vector> factor_;
  Vector weights_;
};

}  // namespace trawl
