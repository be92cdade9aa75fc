/// A bed with the node `wk-1`, whose workflow has these stages and every permission but `Reveal`.
macro_rules! bed {
    ($($stage:expr),+ $(,)?) => {{
        fn workflow() -> Workflow<NoSettings> {
            use Permission::*;
            let all = [Sudo, Kubectl, ClusterKinds, Http, Process, Write];
            let workflow = all.into_iter().fold(Workflow::new("test", "1"), |workflow, key| workflow.wants(key, [ANY]));
            workflow.action(Action::new("apply", "").stages([$($stage),+]))
        }
        let mut bed = garboard_sdk::testing::Bed::new(workflow, json!({}));
        bed.add_node("wk-1", ["worker"]);
        bed.on(["do"], |_| garboard_sdk::testing::Reply::ok());
        bed
    }};
}

mod apt;
mod calls;
mod drain;
mod guards;
mod stages;
mod sweep;
mod syntax;

use garboard_sdk::prelude::*;

fn each<T: 'static>(name: &str, run: fn(&Node) -> Result<T>) -> Stage {
    Stage::each(name, move |node, _: &NoSettings| run(node).map(drop))
}
