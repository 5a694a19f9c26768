<?xml version="1.0"?>
<!-- One queue, which everybody may use. After a change, run: systemctl reload heddle-manager -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.root.queues</name>
    <value>default</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.default.capacity</name>
    <value>100</value>
  </property>
  <!-- Otherwise everybody could kill anybody's job. -->
  <property>
    <name>yarn.scheduler.capacity.root.acl_administer_queue</name>
    <value>root,heddle</value>
  </property>
</configuration>
