//! Tasks that have work to finish when the server stops.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Tasks that are asked to stop together, and then waited for.
#[derive(Default)]
pub(crate) struct TaskGroup {
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl TaskGroup {
    /// Starts a task. Its token is cancelled when the task should finish its work and end.
    pub fn spawn<F>(&self, task: impl FnOnce(CancellationToken) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.tasks.spawn(task(self.stopping.clone()));
    }

    pub fn running(&self) -> usize {
        self.tasks.len()
    }

    /// Asks every task to stop.
    pub fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
    }

    /// Waits until the group has been stopped and its last task has ended.
    pub async fn wait(&self) {
        self.tasks.wait().await;
    }
}
