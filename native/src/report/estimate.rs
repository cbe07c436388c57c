//! A mean over repeats, with its interval.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

#[derive(Clone, Copy)]
pub struct Estimate {
    pub mean: f64,
    /// Half the width of Student's 95% interval, or `None` for a single repeat.
    pub margin: Option<f64>,
}

impl Estimate {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.into_iter().collect();
        let count = values.len() as f64;
        let student = StudentsT::new(0.0, 1.0, count - 1.0).ok();
        let margin =
            student.map(|student| student.inverse_cdf(0.975) * values.iter().std_dev() / count.sqrt());
        (count > 0.0).then(|| Self { mean: values.iter().mean(), margin })
    }

    /// Returns a mean that is shown without an interval.
    pub fn point(mean: f64) -> Self {
        Self { mean, margin: None }
    }
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Some(values.into_iter().mean()).filter(|mean| !mean.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_that_of_a_table_of_students_t() {
        // The deviation is 2, and t is 4.303 at two degrees of freedom.
        let estimate = Estimate::of([1.0, 3.0, 5.0]).unwrap();
        assert_eq!(estimate.mean, 3.0);
        assert!((estimate.margin.unwrap() - 4.303 * 2.0 / 3f64.sqrt()).abs() < 1e-3);
        assert_eq!(Estimate::of([1.0]).unwrap().margin, None);
        assert!(Estimate::of([]).is_none());
    }
}
