#include "orchestrator/scheduler/slurm/sbatch_options.h"

namespace trawl::scheduler {
namespace {

// "account,A=" has a letter and needs a value, "nice?" may have one, and "hold,H" has none.
void add_sbatch_rules(DirectiveSyntax& syntax, OptionUse use, std::string_view options,
                      const char* reason = "") {
  for (std::string option : split(options, ' ')) {
    const OptionValue value = option.ends_with('=')   ? OptionValue::kRequired
                              : option.ends_with('?') ? OptionValue::kOptional
                                                      : OptionValue::kNone;
    if (value != OptionValue::kNone) option.pop_back();
    const Strings names = split(option, ',');
    syntax.rules.push_back({names[0], names.size() > 1 ? names[1][0] : '\0', value, use, reason});
  }
}

DirectiveSyntax make_sbatch_syntax() {
  using enum OptionUse;
  DirectiveSyntax syntax{.prefix = "#SBATCH", .has_long_options = true};
  add_sbatch_rules(syntax, kRead, "account,A= chdir,D= cluster= clusters,M= export= wrap=");
  add_sbatch_rules(syntax, kAdvised,
                   "constraint,C= cpus-per-gpu= cpus-per-task,c= gpus,G= gpus-per-node= gpus-per-socket= "
                   "gpus-per-task= gres= mem= mem-per-cpu= mem-per-gpu= nodes,N= ntasks,n= ntasks-per-gpu= "
                   "ntasks-per-node= partition,p= qos,q= tasks-per-node= time,t= tres-per-task=");
  add_sbatch_rules(syntax, kPassedOn,
                   "acctg-freq= comment= container= container-id= core-spec,S= cpu-freq= distribution,m= "
                   "exclude,x= extra= get-user-env? hint= licenses,L= mcs-label= mem-bind= network= nice? "
                   "ntasks-per-core= oom-kill-step? power= priority= profile= propagate? thread-spec= "
                   "threads-per-core= tmp= wckey=");
  add_sbatch_rules(syntax, kPassedOnWithGpu, "gpu-bind= gpu-freq= gres-flags= tres-bind=");
  add_sbatch_rules(syntax, kChoosesNodes, "batch= nodelist,w= prefer= reservation=");
  add_sbatch_rules(syntax, kLeftOut, "array,a=", left_out::kArray);
  add_sbatch_rules(syntax, kLeftOut, "mail-type= mail-user=", left_out::kMail);
  add_sbatch_rules(syntax, kLeftOut,
                   "begin,b= deadline= delay-boot= dependency,d= hold,H kill-on-invalid-dep= reboot",
                   left_out::kDelay);
  add_sbatch_rules(syntax, kLeftOut, "error,e= input,i= open-mode= output,o=", left_out::kOutput);
  add_sbatch_rules(syntax, kLeftOut, "job-name,J=", left_out::kName);
  add_sbatch_rules(syntax, kLeftOut, "bb= bbf=", left_out::kFiles);
  add_sbatch_rules(syntax, kLeftOut,
                   "cluster-constraint= export-file= gid= help,h ignore-pbs no-kill,k? no-requeue parsable "
                   "quiet,Q requeue? signal= test-only time-min= uid= usage verbose,v version,V wait,W "
                   "wait-all-nodes=",
                   left_out::kControl);
  add_sbatch_rules(syntax, kLeftOut,
                   "contiguous cores-per-socket= exclusive? extra-node-info,B= mincpus= nodefile,F= "
                   "ntasks-per-socket= overcommit,O oversubscribe,s segment= sockets-per-node= spread-job "
                   "switches= use-min-nodes",
                   left_out::kLayout);
  return syntax;
}

}  // namespace

const DirectiveSyntax& sbatch_syntax() {
  static const DirectiveSyntax syntax = make_sbatch_syntax();
  return syntax;
}

}  // namespace trawl::scheduler
