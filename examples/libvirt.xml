<!-- SPDX-License-Identifier: GPL-2.0-or-later -->
<!-- A guest with the card; docs/qemu.md explains it. -->
<domain type='kvm' xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
  <name>qhca0</name>
  <memory unit='GiB'>1</memory>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
  </os>
  <features>
    <acpi/>
  </features>
  <devices>
    <emulator>/usr/bin/qemu-system-x86_64-qhca</emulator>
    <disk type='file' device='disk'>
      <driver name='qemu' type='qcow2'/>
      <source file='/var/lib/libvirt/images/qhca0.qcow2'/>
      <target dev='vda' bus='virtio'/>
    </disk>

    <!-- Without the address, libvirt takes the card for conventional PCI. -->
    <controller type='pci' index='0' model='pcie-root'/>
    <controller type='pci' index='1' model='pcie-root-port'/>
    <interface type='network'>
      <source network='default'/>
      <model type='qhca'/>
      <alias name='ua-qhca'/>
      <address type='pci' bus='1' slot='0'/>
    </interface>

    <serial type='pty'/>
    <!-- libvirt would add these, and this QEMU lacks them. -->
    <controller type='usb' model='none'/>
    <memballoon model='none'/>
  </devices>

  <!-- Optional: properties of the card. -->
  <qemu:override>
    <qemu:device alias='ua-qhca'>
      <qemu:frontend>
        <qemu:property name='max-qps' type='unsigned' value='4096'/>
      </qemu:frontend>
    </qemu:device>
  </qemu:override>
</domain>
